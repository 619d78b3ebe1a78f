import { describe, expect, test } from "vitest";
import { DIALECTS, result, speak, TOOLS, user } from "../support/dialects.ts";
import { KEY, useGateway } from "../support/gateway.ts";

const gate = await useGateway();
const { sim } = gate;
const { ask, post } = speak(gate, DIALECTS[0]);
const get = (path, token = KEY) => fetch(gate.url + path, { headers: { authorization: `Bearer ${token}` } });
const json = async (pending) => (await pending).json();

test("the metrics count requests, ways, tokens and open runs", async () => {
  sim.script = async (run) => {
    run.usage = { input: 1000, output: 10 };
    await run.call([{ name: "lookup", args: {} }]);
    run.text("Done.");
  };
  const reply = await ask([user("Go")], { tools: TOOLS });
  expect(await (await get("/metrics")).text()).toMatch(/^caretgate_open_runs 1$.*^caretgate_parked_runs 1$/ms);
  await ask([user("Go"), reply, result(reply.calls[0], "rain")], { tools: TOOLS });
  await (await get("/metrics")).text();
  const lines = (await (await get("/metrics")).text()).split("\n");
  expect(lines).toEqual(
    expect.arrayContaining([
      'caretgate_requests_total{model="sim-plain",outcome="calls"} 1',
      'caretgate_requests_total{model="sim-plain",outcome="done"} 1',
      'caretgate_continuations_total{way="live",reason=""} 1',
      'caretgate_tokens_total{model="sim-plain",kind="input",estimated="false"} 2000',
      'caretgate_time_to_first_token_seconds_count{model="sim-plain"} 2',
      "caretgate_open_runs 0",
      "caretgate_pending_approvals 0",
    ]),
  );
  expect((await fetch(`${gate.url}/metrics`)).status).toBe(401);
});

describe("the console's data", () => {
  const signIn = (body) => gate.post("/console/api/sign-in", body, { headers: { authorization: "" } });

  test("is reached by a link that works once, until signing out", async () => {
    const { ticket } = await json(gate.post("/console/api/tickets", {}));
    expect((await get("/console/api/status", ticket)).status).toBe(401);
    const { token } = await json(signIn({ ticket }));
    expect([(await signIn({ ticket })).status, (await signIn({ key: "wrong" })).status]).toEqual([401, 401]);
    expect(await json(get("/console/api/status", token))).toMatchObject({ user: { name: "owner" }, runs: { open: 0 } });
    await fetch(`${gate.url}/console/api/sign-in`, { method: "DELETE", headers: { authorization: `Bearer ${token}` } });
    expect((await get("/console/api/status", token)).status).toBe(401);
  });

  test("is closed to a token once its key has changed", async () => {
    const { token } = await json(signIn({ key: KEY }));
    expect(token).toEqual(expect.any(String));
    expect((await get("/console/api/status", token)).status).toBe(200);
    await gate.restart({ server: { apiKey: "another-key" } });
    expect((await get("/console/api/status", token)).status).toBe(401);
  });

  test("lists requests under the ids that their responses carried, in pages, with reasons and remedies", async () => {
    const first = await post([user("one"), { role: "assistant", text: "two" }, user("three")]);
    await first.text();
    await post([user("Hi")], { model: "absent" });
    const list = async (query) => (await json(get(`/console/api/requests?${query}`))).requests;
    const [failed] = await list("limit=1");
    expect(failed).toMatchObject({ outcome: "model_not_found", remedy: expect.stringContaining("caretgate models") });
    const rebuilt = [{ id: first.headers.get("x-request-id"), explanation: expect.stringContaining("No checkpoint") }];
    expect(await list(`before=${failed.at}.${failed.id}`)).toMatchObject(rebuilt);
    expect(await list("way=rebuilt")).toMatchObject(rebuilt);
  });

  test("exports CSV in which a client's name is not a formula", async () => {
    await ask([user("Hi")], { headers: { "user-agent": "@SUM+1" } });
    const [heading, row] = (await (await get("/console/api/requests.csv")).text()).split("\n");
    expect(row.split(",")[heading.split(",").indexOf("client")]).toBe("'@SUM+1");
  });
});
