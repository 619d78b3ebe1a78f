// A small client of the gateway's own HTTP API, which prints a tool-calling exchange as it streams.

import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import { styleText } from "node:util";
import type { RunningGateway } from "../app/wiring.ts";
import { CaretgateError } from "../core/error.ts";
import { fetchDirectly } from "../core/proxy/http1.ts";

const QUESTION = "What is the weather in Paris?";
const WEATHER = "21 °C and clear";
const WEATHER_TOOL = {
  type: "function",
  function: {
    name: "get_weather",
    description: "Gives the current weather in a city.",
    parameters: {
      type: "object",
      properties: { city: { type: "string" } },
      required: ["city"],
    },
  },
};

interface Call {
  readonly id: string;
  readonly function: { readonly name: string; readonly arguments: string };
}

/** As our own gateway sends it: a call is never split over chunks. */
interface Chunk {
  readonly choices?: readonly {
    readonly delta: { readonly content?: string; readonly tool_calls?: readonly Call[] };
  }[];
  readonly error?: { readonly message: string };
}

export async function showExchange(gateway: RunningGateway): Promise<void> {
  console.log(`${styleText("bold", "A streamed tool call")}: this client → Caretgate → Cursor's SDK → a simulator\n`);
  console.log(label("User") + QUESTION);
  const messages: object[] = [{ role: "user", content: QUESTION }];

  const { content, calls } = await showReply(gateway, messages);
  messages.push({ role: "assistant", content, tool_calls: calls });
  for (const call of calls) {
    console.log(label("Call") + styleText("yellow", `${call.function.name}(${call.function.arguments})`));
    console.log(label("Result") + styleText("green", WEATHER));
    messages.push({ role: "tool", tool_call_id: call.id, content: WEATHER });
  }

  await showReply(gateway, messages);
  console.log();
}

async function showReply(gateway: RunningGateway, messages: object[]): Promise<{ content: string; calls: Call[] }> {
  let content = "";
  const calls: Call[] = [];
  for await (const { choices, error } of complete(gateway, messages)) {
    if (error) throw new CaretgateError("upstream", `The demo's request failed: ${error.message}`);
    const delta = choices?.[0]?.delta;
    calls.push(...(delta?.tool_calls ?? []));
    if (!delta?.content) continue;
    process.stdout.write((content ? "" : label("Model")) + delta.content.replaceAll("\n", `\n${label("")}`));
    content += delta.content;
  }
  if (content) console.log();
  return { content, calls };
}

async function* complete({ url, key }: RunningGateway, messages: object[]): AsyncGenerator<Chunk> {
  const response = await fetchDirectly(`${url}/v1/chat/completions`, {
    method: "POST",
    headers: { authorization: `Bearer ${key.value}`, "content-type": "application/json" },
    body: JSON.stringify({ model: "auto", stream: true, tools: [WEATHER_TOOL], messages }),
  });
  if (!response.ok || !response.body) return yield (await response.json()) as Chunk;
  for await (const line of createInterface(Readable.from(response.body))) {
    if (line.startsWith("data: {")) yield JSON.parse(line.slice("data: ".length));
  }
}

function label(speaker: string): string {
  return styleText("dim", `  ${speaker.padEnd(8)}`);
}
