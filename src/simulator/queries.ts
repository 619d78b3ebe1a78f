import type { InteractionQuery, InteractionResponse } from "../wire/gen/agent/v1/interaction_pb.ts";
import type { Link } from "./link.ts";
import type { Outcome } from "./types.ts";

export type QueryKind = NonNullable<InteractionQuery["query"]["case"]> | "unknown";

export async function ask(link: Link, kind: QueryKind): Promise<Outcome> {
  if (kind === "unknown") return outcomeOf(await link.query({ case: undefined }));
  return outcomeOf(
    await link.query(kind === "setupVm" ? { case: kind, value: {} } : { case: kind, value: { args: {} } }),
  );
}

export async function askToSearch(link: Link, args: { searchTerm: string; toolCallId: string }): Promise<Outcome> {
  return outcomeOf(await link.query({ case: "webSearch", value: { args } }));
}

function outcomeOf(answer: InteractionResponse["answer"]): Outcome {
  if (answer.case === undefined) return { refused: true, text: "" };
  if (answer.case === "setupVm") return { refused: !answer.value.success, text: "" };
  const result =
    answer.case === "askQuestion" || answer.case === "createPlan" ? answer.value.result?.result : answer.value.result;
  if (result?.case === "approved" || result?.case === "success") return { refused: false, text: "" };
  return { refused: true, text: result?.value?.reason ?? "" };
}
