import type { z } from "zod";
import { CaretgateError } from "../../core/error.ts";
import { isId } from "../../core/ids.ts";
import { parseBody } from "../../core/input/parse.ts";
import { grants } from "./access.ts";
import { type Caller, findOwnSession } from "./caller.ts";
import * as requests from "./requests.ts";

/** What the caller's agents have asked them, oldest first. */
export async function questionsOf(caller: Caller): Promise<requests.QuestionInfo[]> {
  const { store, team } = caller.services;
  const { namedKey } = await team.identify(caller);
  return (await store.pendingApprovals({ kind: "question", owner: caller.owner }))
    .filter(({ agent }) => !namedKey || grants(namedKey, agent))
    .map((waiting) => requests.questionInfo.parse({ ...waiting, ...waiting.args }));
}

export async function answer(caller: Caller, id: string, request: z.input<typeof requests.answer>): Promise<void> {
  const { store, journal } = caller.services;
  const given = parseBody(requests.answer, request);
  const question = isId(id) ? await store.approval(id) : undefined;
  if (question?.kind !== "question" || !(await findOwnSession(caller, question.sessionId)))
    throw new CaretgateError("not_found", `You have no question "${id}".`);
  if (!(await journal.answer(question, given)))
    throw new CaretgateError("conflict", "That question is closed: it was answered or expired, or its turn has ended.");
}
