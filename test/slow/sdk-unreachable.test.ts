import { once } from "node:events";
import { createServer } from "node:net";
import { homedir } from "node:os";
import { expect, test } from "vitest";
import { createSdkBackend } from "../../src/backends/sdk/index.ts";
import { API_KEY, finish, user } from "../backends/rig.ts";

test("a Cursor that is silent, and then gone, fails only the requests", async () => {
  const sockets = [];
  const server = createServer((socket) => sockets.push(socket)).listen(0, "127.0.0.1");
  await once(server, "listening");
  process.env.CURSOR_BACKEND_URL = `http://127.0.0.1:${server.address().port}`;
  const backend = await createSdkBackend({ apiKey: API_KEY, dataDir: homedir(), http1: false });
  void backend.warmUp();
  await once(server, "connection");
  server.close();
  for (const socket of sockets) socket.destroy();

  await expect(backend.models()).rejects.toMatchObject({ code: "unavailable" });
  const choice = { model: { id: "m", parameters: [] }, parameters: {} };
  const { ending } = await finish(backend.start({ system: "", messages: [user("Hello")], tools: [], choice }));
  expect(ending).toMatchObject({ error: { code: "unavailable" }, accepted: false });
  await backend.close();
  // The SDK sets this for a backend on 127.0.0.1.
  expect(process.env.NODE_TLS_REJECT_UNAUTHORIZED).toBeUndefined();
});
