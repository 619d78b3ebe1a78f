import { createContext } from "react";
import type { ApprovalInfo } from "../../src/agents/sessions/requests.ts";
import type { Query } from "../lib/use-query.ts";

export interface Pending {
  readonly approvals: readonly ApprovalInfo[];
}

/** One query serves the count, the list and the approvals inside a chat. */
export const PendingApprovals = createContext<Query<Pending>>({});
