import { mkdir, mkdtemp, realpath, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { createSdkBackend } from "../../src/backends/sdk/index.ts";
import { textOf } from "../../src/core/transcript.ts";
import { result, useRig } from "./rig.ts";

export const PATIENTLY = { timeout: 20_000 };
export const allow = () => result("");

export async function put(path, text) {
  await mkdir(dirname(path), { recursive: true });
  await writeFile(path, text);
}

export async function newWorkspace(files = {}, options = {}) {
  const path = await realpath(await mkdtemp(join(homedir(), "workspace-")));
  for (const [name, text] of Object.entries(files)) await put(join(path, name), text);
  return { path, sandbox: false, mcpServers: {}, ...options };
}

/** Reads a run to its end. `judge` gives each permission its verdict, or nothing to leave it open. */
export async function follow(run, judge = allow) {
  const events = [];
  for await (const event of run.events) {
    events.push(event);
    const answer = event.type === "permission" ? judge(event.call, run) : event.type === "call" && result("Ours.");
    if (answer) run.answer(event.call.id, answer);
  }
  const all = (type) => events.filter((event) => event.type === type);
  const actions = (type) => all(type).map(({ call }) => [call.name, call.input]);
  return {
    events,
    all,
    ending: events.at(-1),
    asked: actions("permission"),
    started: actions("builtin-started"),
    finished: all("builtin-finished").map(({ result }) => ({ text: textOf(result.content), isError: result.isError })),
  };
}

export function useWorkspaceRig() {
  const rig = useRig((options) => createSdkBackend({ ...options, http1: false }));

  /** Plays one built-in call after another. `outcomes` is what the model was told. */
  async function play(workspace, calls, judge = allow, request = {}) {
    const outcomes = [];
    rig.simulator.script = async (run) => {
      for (const call of calls) outcomes.push(await (Array.isArray(call) ? run.builtin(...call) : call(run)));
    };
    const followed = await follow(rig.start({ workspace, ...request }), judge);
    return { ...followed, outcomes, seen: rig.simulator.runs.at(-1) };
  }
  return { rig, play };
}
