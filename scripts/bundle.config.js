// Joins src/ into chunks, since Node takes longer to find and load a thousand files than to run them.
import { readFileSync } from "node:fs";
import { defineConfig } from "vite";

/** What is imported or started by its path. */
const ENTRIES = [
  "index",
  "channels/index",
  "testing/index",
  "cli/bin",
  "app/node-version",
  "backends/acp/bridge",
  "backends/sdk/workspace/main",
  "gateway/attachments/pdf-worker",
  "sandbox/programs/relay",
  "sandbox/programs/supervisor",
  "store/database/sqlite/worker",
];

/** The libraries of many files that a gateway loads as it starts. They stay in `dependencies`, where audits look. */
const JOINED = /^(@bufbuild\/|@connectrpc\/|@fastify\/|fastify$|kysely$|pino$|prom-client$|csv-stringify$)/;

const { dependencies } = JSON.parse(readFileSync("package.json", "utf8"));

export default defineConfig({
  logLevel: "warn",
  ssr: { noExternal: true, external: Object.keys(dependencies).filter((name) => !JOINED.test(name)) },
  build: {
    ssr: true,
    target: "node22",
    emptyOutDir: false,
    license: { fileName: "licenses.md" },
    rolldownOptions: {
      input: Object.fromEntries(ENTRIES.map((name) => [name, `src/${name}.ts`])),
      output: {
        entryFileNames: "[name].js",
        chunkFileNames: "chunks/[name]-[hash].js",
        comments: { jsdoc: false },
        // V8 keeps each chunk's source, and one wide character doubles its size.
        charset: "ascii",
      },
    },
  },
});
