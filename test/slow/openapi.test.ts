import { subscribe } from "node:diagnostics_channel";
import { expect, test } from "vitest";
import { compileSchema } from "../../src/core/input/json-schema.ts";
import { useAgents } from "../support/agents.ts";

const served = [];
let app = null;
subscribe("fastify.initialization", ({ fastify }) => {
  app = fastify.addHook("onRoute", ({ method, url }) => served.push(...[method].flat().map((one) => [one, url])));
});
const { api, url } = await useAgents();
const { paths } = await api.get("/openapi.json");
const operations = Object.entries(paths).flatMap(([path, methods]) =>
  Object.entries(methods).map(([method, operation]) => ({ ...operation, method: method.toUpperCase(), path })),
);
const sample = (path) => path.replace(/\{\w+\}/g, "x");

test("every route that is served is in the document, but for the console's files", () => {
  const isFile = (path) => /^\/console(?!\/api\/)/.test(path);
  const routes = served.filter(([method, path]) => !["HEAD", "OPTIONS"].includes(method) && !isFile(path));
  const shapes = routes.map(
    ([method, path]) => `${method} ${path.replace(/(?<=\/)(:\w+(\(.*\))?|\*)/g, "x").replace("::", ":")}`,
  );
  expect(shapes).toContain("POST /v1beta/models/x:generateContent");
  expect(operations.map(({ method, path }) => `${method} ${sample(path)}`).sort()).toEqual(shapes.sort());
  expect(operations.filter(({ method, path }) => !app.findRoute({ method, url: sample(path) }))).toEqual([]);
});

test("each operation has a summary, and asks for a key where the document says so", async () => {
  expect(operations.filter(({ summary }) => !summary).map(({ path }) => path)).toEqual([]);
  expect(paths["/healthz"].get.security).toEqual([]);
  for (const { method, path } of operations.filter(({ security }) => !security))
    expect([path, (await fetch(url + sample(path), { method })).status]).toEqual([path, 401]);
});

test.for([
  ["/v1/sessions", { agent: "plain", message: "Hi", images: ["AAAA"], metadata: { a: 1 } }, { message: 1 }],
  ["/v1/chat/completions", { model: "auto", messages: [{ role: "user", content: "Hi" }] }, { model: 1 }],
  ["/v1/messages", { model: "auto", max_tokens: 9, messages: [{ role: "user", content: "Hi" }] }, { model: 1 }],
  ["/v1/responses", { model: "auto", input: "Hi" }, { model: 1 }],
  ["/v1beta/models/{model}:generateContent", { contents: [{ parts: [{ text: "Hi" }] }] }, { generationConfig: 1 }],
])("the schema of %s stands alone, takes a request and refuses a wrong one", ([path, good, wrong]) => {
  const { schema } = paths[path].post.requestBody.content["application/json"];
  const problemWith = compileSchema(schema);
  expect(JSON.stringify(schema)).not.toContain('"$ref":');
  expect([problemWith(good), problemWith({ ...good, ...wrong })]).toEqual([undefined, expect.any(String)]);
});
