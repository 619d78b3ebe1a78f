import { once } from "node:events";
import { request } from "node:http";
import { json } from "node:stream/consumers";
import Fastify from "fastify";
import { expect, onTestFinished, test, vi } from "vitest";
import { readBodies } from "../../src/server/http/bodies.ts";

const MIB = 2 ** 20;

async function serve() {
  const app = Fastify({ bodyLimit: 8 * MIB, forceCloseConnections: true });
  onTestFinished(() => app.close());
  readBodies(app, 3 * MIB);
  const arrived = Promise.withResolvers();
  app.setErrorHandler((error) => ({ refused: error.code }));
  app.post("/slow", () => new Promise(() => arrived.resolve()));
  app.post("/quick", async ({ body }) => ({ length: body.length }));
  const url = await app.listen({ host: "127.0.0.1", port: 0 });
  const post = async (path, length, signal) =>
    (await fetch(url + path, { method: "POST", body: JSON.stringify("a".repeat(length)), signal })).json();

  return { url, post, arrived };
}

test("large bodies share a budget, which small ones pass by and a client that leaves gives back", async () => {
  const { post, arrived } = await serve();
  const leave = new AbortController();
  post("/slow", 4 * MIB, leave.signal).catch(() => {});
  await arrived.promise;
  expect(await post("/quick", MIB)).toEqual({ refused: "rate_limited" });
  expect(await post("/quick", 1000)).toEqual({ length: 1000 });
  leave.abort();
  await vi.waitFor(async () => expect(await post("/quick", 4 * MIB)).toEqual({ length: 4 * MIB }), 10_000);
});

test.each([
  ["announces its length is refused before it is sent", { "content-length": 2 * MIB + 2 }, 0],
  ["does not is refused as it arrives", {}, 2 * MIB],
])("of two slow uploads that do not fit together, one that %s", async (_, headers, sentFirst) => {
  const { url } = await serve();
  const uploads = [1, 2].map(() => request(`${url}/quick`, { method: "POST", headers }).on("error", () => {}));
  const answers = uploads.map(async (upload) => json((await once(upload, "response"))[0]));
  for (const upload of uploads) upload.write(`"${"a".repeat(sentFirst)}`);
  expect(await Promise.race(answers)).toEqual({ refused: "rate_limited" });
  for (const upload of uploads) upload.end(`${"a".repeat(2 * MIB - sentFirst)}"`);
  expect(await Promise.all(answers)).toContainEqual({ length: 2 * MIB });
});
