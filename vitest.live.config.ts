// The suite that runs on a real account. No other configuration matches its file, or lets a credential through.
import { defineConfig } from "vitest/config";
import { onConsoleLog } from "./vitest.config.ts";

const refusal = process.env.CI
  ? "test:live uses a real Cursor account, so it never runs where CI is set."
  : process.env.CARETGATE_TEST_LIVE !== "1" &&
    "test:live spends about 15 short turns on your Cursor account. To agree, run: CARETGATE_TEST_LIVE=1 npm run test:live";
if (refusal) {
  console.error(refusal);
  process.exit(1);
}

export default defineConfig({
  test: {
    onConsoleLog,
    include: ["test/live/*.live.ts"],
    pool: "forks",
    reporters: ["verbose"],
    testTimeout: 300_000,
    hookTimeout: 120_000,
  },
});
