import { createContext } from "react";
import type { ApprovalInfo, QuestionInfo } from "../../src/agents/sessions/requests.ts";
import { type Resource, useResource } from "../lib/queries.ts";

const POLL_MS = 1500;

/** The approvals and questions that wait for the reader, the oldest first. */
export type Pending = readonly (ApprovalInfo | QuestionInfo)[];

/** One reading serves the count, the list and the cards inside a chat. */
export const PendingAsks = createContext<Resource<Pending>>({});

export function usePending(hostsAgents: boolean | undefined): Resource<Pending> {
  const calls = useResource<{ approvals: Pending }>(hostsAgents ? "/v1/approvals" : undefined, POLL_MS);
  const asked = useResource<{ questions: Pending }>(hostsAgents ? "/v1/questions" : undefined, POLL_MS);
  const both = calls.data && asked.data && [...calls.data.approvals, ...asked.data.questions];
  return { data: both?.sort((a, b) => a.createdAt - b.createdAt), error: calls.error ?? asked.error };
}
