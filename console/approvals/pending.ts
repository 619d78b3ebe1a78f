import { createContext } from "react";
import type { ApprovalInfo } from "../../src/agents/sessions/requests.ts";
import type { Resource } from "../lib/queries.ts";

export interface Pending {
  readonly approvals: readonly ApprovalInfo[];
}

/** One query serves the count, the list and the approvals inside a chat. */
export const PendingApprovals = createContext<Resource<Pending>>({});
