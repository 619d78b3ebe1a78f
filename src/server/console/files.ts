import { join } from "node:path";
import serveStatic from "@fastify/static";
import type { FastifyInstance } from "fastify";
import { PACKAGE_ROOT } from "../../core/package-files.ts";

/** The same folder whether this runs from `src/` or from `dist/`. */
const ROOT = join(PACKAGE_ROOT, "dist/console");

const HEADERS = {
  "content-security-policy":
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; " +
    "font-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
  "x-content-type-options": "nosniff",
  "referrer-policy": "no-referrer",
};

/** The built browser application. It holds no data, and so needs no key. */
export async function consoleFiles(app: FastifyInstance): Promise<void> {
  app.addHook("onRoute", (route) => {
    route.config = { ...route.config, isPublic: true, operation: false };
  });
  app.addHook("onRequest", async (_request, reply) => void reply.headers(HEADERS));
  app.get("/console", (_request, reply) => reply.redirect("console/"));
  await app.register(serveStatic, { root: ROOT, prefix: "/console/", wildcard: false, suppressWarning: true });
}
