import { defineConfig } from "vitest/config";

export const shared = {
  setupFiles: ["test/support/setup.ts"],
  // Cursor's SDK keeps process-wide state, so each file needs a process of its own.
  pool: "forks",
  isolate: true,
  // Agents' own files are loaded by Node, as they are in production.
  server: { deps: { external: [/\?caretgate=\d+$/] } },
  // Every file's process loads the SDK and the client libraries, which is most of what a short file costs.
  env: { NODE_COMPILE_CACHE: `${import.meta.dirname}/node_modules/.cache/node` },
  testTimeout: 30_000,
  hookTimeout: 60_000,
};

/** Drops the lines that Cursor's SDK prints as it starts. */
export const onConsoleLog = (line) => !/ load completed /.test(line);

export default defineConfig({
  test: {
    // The tests spend most of their time waiting for each other's sockets and timers.
    maxWorkers: "150%",
    onConsoleLog,
    projects: [
      {
        test: {
          ...shared,
          name: "source",
          include: ["test/**/*.test.ts"],
          exclude: [
            "test/cli/**",
            "test/clients/**",
            "test/install/**",
            "test/slow/**",
            "test/cluster/**",
            "test/console/**",
            "test/windows/**",
          ],
        },
      },
      {
        test: {
          ...shared,
          name: "command",
          include: ["test/cli/**/*.test.ts"],
          globalSetup: ["scripts/build-before-tests.js"],
        },
      },
    ],
  },
});
