import { randomBytes } from "node:crypto";

// Short and plain enough to come back unchanged from every client.
const OWN_CALL_ID = /^call_cg[\w-]{22}$/;

export function newCallId(): string {
  return `call_cg${randomBytes(16).toString("base64url")}`;
}

/** Whether `newCallId` made this id. Such an id is unique, so it stands for the whole call. */
export function isOwnCallId(id: string): boolean {
  return OWN_CALL_ID.test(id);
}
