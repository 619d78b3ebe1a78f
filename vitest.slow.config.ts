// The suites outside `npm test`, each of which has a `test:` script of its own.
import { defineConfig } from "vitest/config";
import { onConsoleLog, shared } from "./vitest.config.ts";

export default defineConfig({
  test: {
    ...shared,
    // The default leaves a core free, which on two cores runs one file at a time.
    maxWorkers: "100%",
    onConsoleLog,
    include: ["test/{clients,cluster,console,install,slow,windows}/*.test.ts"],
    globalSetup: ["scripts/build-before-tests.js"],
    testTimeout: 300_000,
    reporters: ["verbose"],
    hookTimeout: 300_000,
  },
});
