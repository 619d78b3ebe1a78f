import type { ReactNode } from "react";
import type { Question } from "../../src/core/session.ts";
import { Approval, type AskedCall } from "./approval.tsx";
import type { Placement } from "./ask-card.tsx";
import { QuestionCard } from "./question.tsx";

/** What an agent wants of a person: leave to make a call, or the answer to a question. */
export type Ask = AskedCall | (Question & { readonly id: string });

export function AskView({ ask, ...placement }: Placement & { readonly ask: Ask }): ReactNode {
  return "question" in ask ? <QuestionCard asked={ask} {...placement} /> : <Approval call={ask} {...placement} />;
}
