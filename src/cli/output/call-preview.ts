// A call that waits for an approval, as the person at the terminal is shown it.
import { createTwoFilesPatch, FILE_HEADERS_ONLY } from "diff";
import { GIT_PUSH } from "../../agents/definitions/names.ts";
import { readTarget, shownWrite } from "../../agents/execution/target-file.ts";
import type { Sessions } from "../../agents/sessions/sessions.ts";
import type { JsonObject } from "../../core/transcript.ts";

const DIFF_TIMEOUT_MS = 2000;
const MAX_PUSH_LENGTH = 100_000;

/** A write and a push are shown as diffs, and any other call as its arguments. */
export async function previewOf(sessions: Sessions, id: string, tool: string, args: JsonObject): Promise<string> {
  const call = `${tool} ${JSON.stringify(args, undefined, 2)}`;
  if (tool === "write") return (await writePreview(String(args.path), String(args.content))) ?? call;
  return tool === GIT_PUSH ? `${await pushPreview(sessions, id)}\n${call}` : call;
}

/** Gives nothing if the file is not text, or the two texts are too unlike to compare quickly. */
async function writePreview(path: string, content: string): Promise<string | undefined> {
  const file = await readTarget(path);
  if (file.type !== "text" && file.type !== "absent") return undefined;
  const { before, after, keeps } =
    file.type === "text" ? shownWrite(file, content) : { before: "", after: content, keeps: [] };
  const options = { context: 3, timeout: DIFF_TIMEOUT_MS, headerOptions: FILE_HEADERS_ONLY };
  const patch = createTwoFilesPatch(file.type === "text" ? path : "/dev/null", path, before, after, "", "", options);
  const kept = keeps.length > 0 ? ` The file keeps its ${keeps.join(", and its ")}.` : "";
  return patch && `${patch}write ${JSON.stringify(path)}.${kept}`;
}

async function pushPreview(sessions: Sessions, id: string): Promise<string> {
  try {
    const diff = String(await sessions.diff(id, { committed: true }));
    const extra = diff.length - MAX_PUSH_LENGTH;
    return extra > 0 ? `${diff.slice(0, MAX_PUSH_LENGTH)}\n[${extra} more characters are not shown]` : diff;
  } catch (caught) {
    return `The changes cannot be shown. ${(caught as Error).message}`;
  }
}
