import type { z } from "zod";
import { CaretgateError } from "../../core/error.ts";
import { isId } from "../../core/ids.ts";
import { parseBody } from "../../core/input/parse.ts";
import type { Caller } from "./caller.ts";
import * as requests from "./requests.ts";

/** The calls that wait for a decision of the caller's. */
export async function approvalsOf({ services, owner }: Caller): Promise<requests.ApprovalInfo[]> {
  const { store, team } = services;
  const isAdmin = (await team.person(owner)).role === "admin";
  const members = await team.members();
  return (await store.pendingApprovals({ kind: "approval", ...(!isAdmin && { owner }) })).flatMap((approval) => {
    const needsAdmin = approval.isUnconfined && members.has(approval.owner);
    if (approval.owner !== owner && !needsAdmin) return [];
    const sessionTitle = approval.owner === owner ? approval.sessionTitle : undefined;
    return requests.approvalInfo.parse({ ...approval, sessionTitle, canAllow: isAdmin || !needsAdmin });
  });
}

export async function decide(
  caller: Caller,
  approvalId: string,
  request: z.input<typeof requests.decision>,
): Promise<void> {
  const {
    services: { store, journal },
    owner,
  } = caller;
  const decision = parseBody(requests.decision, request);
  const approval = isId(approvalId) ? await store.approval(approvalId) : undefined;
  const open = (await approvalsOf(caller)).find(({ id }) => id === approvalId);
  const [own] = approval ? await store.find({ id: approval.sessionId, owner }) : [];
  if (approval?.kind !== "approval" || !(own || open))
    throw new CaretgateError("not_found", `You have no approval "${approvalId}".`);
  if (open && !open.canAllow && decision.decision === "allow") {
    throw new CaretgateError("forbidden", "Only an admin can allow a built-in tool that acts outside a sandbox.");
  }
  if (!open || !(await journal.decide(approval, { ...decision, decidedBy: owner }))) {
    throw new CaretgateError("conflict", "That approval is closed: it was decided or expired, or its turn has ended.");
  }
}
