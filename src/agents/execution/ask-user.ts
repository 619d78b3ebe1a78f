// The tool by which an agent asks its user a question.
import { z } from "zod";
import type { Approval } from "../../core/session.ts";
import { ASK_USER } from "../definitions/names.ts";
import { toolOf } from "../definitions/tools.ts";
import type { ToolOutput } from "./run-tool.ts";

const description =
  "Asks the user one question, and returns the answer, which can take hours. " +
  "Use it when you cannot go on without a fact or a choice that only they can give.";

export const question = z.object({
  question: z.string().trim().min(1).max(4000),
  options: z.array(z.string().trim().min(1).max(200)).max(10).optional().describe("Likely answers, to pick from."),
});

/** It only checks arguments. The gate does the asking, since the wait must outlast this process. */
export const askUserTool = toolOf(ASK_USER, { description, inputSchema: question, execute: () => {} }, ASK_USER);

export function unanswered(reason = ""): ToolOutput {
  return { output: `There is no answer. ${reason} Use your own judgement, and say what you assumed.`, isError: true };
}

export function resultOf({ state }: Approval): ToolOutput {
  if (state.type === "allowed") return { output: state.answer ?? "", isError: false };
  return unanswered(state.type === "denied" ? state.reason : undefined);
}
