// Real `opencode acp` in the place of Cursor's CLI. Its model is a second gateway, in front of the simulator.
import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import OpenAI from "openai";
import { expect, test } from "vitest";
import { scratchDir, serve, serveScript } from "../support/command.ts";

const OPENCODE = join(import.meta.dirname, "node_modules/.bin/opencode");
const SWITCHED_OFF = ["MODELS_FETCH", "AUTOUPDATE", "DEFAULT_PLUGINS", "LSP_DOWNLOAD"];

/** The gateway passes on few variables, so a wrapper sets opencode's. */
function opencodeOn({ baseUrl, apiKey }) {
  const HOME = scratchDir();
  const provider = {
    npm: "@ai-sdk/openai-compatible",
    options: { baseURL: baseUrl, apiKey },
    models: { "sim-plain": {}, "sim-effort": {} },
  };
  const config = { enabled_providers: ["sim"], provider: { sim: provider }, permission: { bash: "ask" } };
  mkdirSync(join(HOME, ".config/opencode"), { recursive: true });
  writeFileSync(join(HOME, ".config/opencode/opencode.json"), JSON.stringify(config));
  const CURSOR_AGENT_BIN = join(HOME, "agent");
  const variables = SWITCHED_OFF.map((name) => `OPENCODE_DISABLE_${name}=1`).join(" ");
  writeFileSync(CURSOR_AGENT_BIN, `#!/bin/sh\n${variables} exec '${OPENCODE}' "$@"\n`, { mode: 0o755 });
  return { HOME, CURSOR_AGENT_BIN };
}

test("opencode, as the agent, calls the client's tools, goes on with another model, and is refused its shell", async () => {
  const [TMPDIR, untouched] = [scratchDir(), scratchDir()];
  const model = await serveScript(async (run) => {
    // opencode asks for a session title on the side, without tools.
    if (run.tools.length === 0) return run.text("Weather");
    if (run.shown.includes("Use the shell")) {
      await run.text("Trying.");
      return run.call([{ name: "bash", args: { command: `touch ${untouched}/made`, description: "Makes a file" } }]);
    }
    if (run.shown.includes("Which model")) return run.text(`${run.model.id}, after ${/Paris: \w+/.exec(run.shown)}`);
    expect(run.shown).toContain("Be brief.");
    const results = await run.call(["Paris", "Oslo"].map((city) => ({ name: "caller_weather", args: { city } })));
    await run.text(results.map(({ text }) => text).join(", "));
  });
  const env = { ...opencodeOn(model), TMPDIR, CARETGATE_API_KEY: "key", CARETGATE_ACP_MAX_PROCESSES: "1" };
  const gateway = await serve(["--backend", "acp"], env);
  const client = new OpenAI({ baseURL: gateway.baseUrl, apiKey: "key", maxRetries: 0 });

  const parameters = { type: "object", properties: { city: { type: "string" } } };
  const tools = [{ type: "function", function: { name: "weather", description: "Gives the weather.", parameters } }];
  const messages = [{ role: "system", content: "Be brief." }];
  const ways = [];
  async function send(news, model = "sim/sim-plain") {
    messages.push(...news);
    const { data, response } = await client.chat.completions.create({ model, messages, tools }).withResponse();
    ways.push(response.headers.get("x-caretgate-continuation"));
    messages.push(data.choices[0].message);
    return data.choices[0].message;
  }

  let reply = await send([{ role: "user", content: "Weather in Paris and Oslo?" }]);
  // On a busy machine the second call can come too late for the first response.
  while (reply.tool_calls) {
    const content = (call) => `${JSON.parse(call.function.arguments).city}: fine`;
    reply = await send(
      reply.tool_calls.map((call) => ({ role: "tool", tool_call_id: call.id, content: content(call) })),
    );
  }
  expect(reply.content).toBe("Paris: fine, Oslo: fine");
  expect((await send([{ role: "user", content: "Which model?" }], "sim/sim-effort")).content).toBe(
    "sim-effort, after Paris: fine",
  );
  expect((await send([{ role: "user", content: "Use the shell." }])).content).toBe("Trying.");
  expect(readdirSync(untouched)).toEqual([]);
  expect(ways.join(" ")).toMatch(/^new (live )+checkpoint checkpoint$/);

  gateway.child.kill();
  await gateway.child;
  expect(readdirSync(TMPDIR).filter((name) => name.startsWith("caretgate"))).toEqual([]);
});
