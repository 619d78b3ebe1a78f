import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    exclude: ["**/node_modules/**", "test/clients/**", "test/install/**"],
    setupFiles: ["test/support/setup.ts"],
    // Cursor's SDK keeps process-wide state, so each file needs a process of its own.
    pool: "forks",
    isolate: true,
    testTimeout: 30_000,
    hookTimeout: 60_000,
  },
});
