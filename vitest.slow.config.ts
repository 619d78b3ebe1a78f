// The suites that install packages or run real clients: `npm run test:install` and `npm run test:clients`.
import { defineConfig } from "vitest/config";
import { shared } from "./vitest.config.ts";

export default defineConfig({
  test: {
    ...shared,
    include: ["test/{clients,install}/*.test.ts"],
    globalSetup: ["scripts/build-before-tests.js"],
    testTimeout: 300_000,
    reporters: ["verbose"],
    hookTimeout: 300_000,
  },
});
