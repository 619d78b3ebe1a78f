import { defineConfig } from "vite";

export default defineConfig({
  // Relative, so that the console also works under a reverse proxy's prefix.
  base: "./",
  logLevel: "warn",
  build: {
    outDir: "../dist/console",
    emptyOutDir: true,
    license: { fileName: "licenses.md" },
    // The "use client" in libraries is for React on a server, and means nothing here.
    rolldownOptions: { checks: { moduleLevelDirective: false } },
  },
});
