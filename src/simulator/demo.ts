/** The model behind `caretgate serve --demo`. Real agents run what it asks for, so it asks only for what is harmless. */
import type { Tool } from "../core/transcript.ts";
import type { SimulatedRun } from "./run.ts";
import { sampleArguments } from "./sample-arguments.ts";

const WORD_DELAY_MS = 15;
const QUOTE_LENGTH = 160;
const DISCLAIMER = "I am a simulated model, not Cursor.";

const CHANGES_THINGS =
  /\b(write|edit|patch|apply|delete|remove|rm|drop|clear|reset|kill|stop|close|cancel|create|update|set|put|post|send|move|rename|replace|insert|push|commit|merge|deploy|publish|install|upload|spawn|launch|restart|pay|buy|book|transfer)\b/;
/** The kinds of tool that may be called, by the words in their names, the most harmless first. */
const PREFERENCE = [
  /^(?!.*\b(web|mcp)).*\b(ls|list|glob)\b/,
  /^(?!.*\b(web|mcp)).*\b(get|read|search|find|grep|lookup|show|describe|status)\b/,
  // Their commands are made up as an `echo`.
  /^(bash|shell|shell command|exec command|run command)$/,
  /^(?!.*\b(run|exec|execute|eval|shell|bash|sql|task|agent)\b)/,
];

export async function demoScript(run: SimulatedRun): Promise<void> {
  const answered = trailingResult(run);
  if (answered !== undefined) return say(run, `${DISCLAIMER} The tool answered: ${quote(answered)}`);

  const tool = harmlessTool(run.tools);
  if (!tool) {
    const remark =
      run.tools.length > 0 ? "None of your tools looks safe to try." : "Offer me a tool and I will call it.";
    return say(run, `${DISCLAIMER} Your message reached me through Caretgate. ${remark}`);
  }
  await say(run, `${DISCLAIMER} I will call ${tool.name} with made-up arguments.`);
  for (const { text, isError } of await run.call([{ name: tool.name, args: sampleArguments(tool.inputSchema) }])) {
    await say(run, `In this simulated turn, ${tool.name} ${isError ? "failed" : "answered"}: ${quote(text)}`);
  }
}

async function say(run: SimulatedRun, text: string): Promise<void> {
  for (const word of text.split(/(?= )/)) {
    await run.text(word);
    await run.delay(WORD_DELAY_MS);
  }
}

function quote(text: string): string {
  const characters = Array.from(
    text
      .slice(0, 4 * QUOTE_LENGTH)
      .replace(/\s+/g, " ")
      .trim(),
  );
  return `"${characters.slice(0, QUOTE_LENGTH).join("")}${characters.length > QUOTE_LENGTH ? "…" : ""}"`;
}

function harmlessTool(tools: readonly Tool[]): Tool | undefined {
  const candidates = tools
    .map((tool) => ({ tool, words: wordsOf(tool.name) }))
    .filter(({ words }) => !CHANGES_THINGS.test(words));
  return PREFERENCE.flatMap((kind) => candidates.filter(({ words }) => kind.test(words)))[0]?.tool;
}

function wordsOf(name: string): string {
  return name
    .replace(/([a-z])([A-Z])/g, "$1 $2")
    .replace(/[^A-Za-z]+/g, " ")
    .toLowerCase()
    .replace(/(write|edit)\b/g, " $1")
    .trim();
}

/** The tool result that the history ends in, whether it came as messages or was rebuilt as tagged text. */
function trailingResult({ history }: SimulatedRun): string | undefined {
  const last = history.findLast((entry) => entry.role !== "system");
  if (last?.role !== "user") return last?.role === "tool" ? last.text : undefined;
  const prefix = /<(chat\d+:)/.exec(last.text)?.[1];
  if (!prefix) return undefined;
  const block = last.text.split(`<${prefix}`).findLast((part) => !part.startsWith("system"));
  return block?.startsWith("result") ? block.slice(block.indexOf("\n") + 1, block.indexOf(`\n</${prefix}`)) : undefined;
}
