import { randomBytes } from "node:crypto";

/** The principal who runs the gateway. */
export const OWNER = "owner";

// Short and plain enough to come back unchanged from every client.
const OWN_CALL_ID = /^call_cg[\w-]{22}$/;

export function newCallId(): string {
  return `call_cg${randomBytes(16).toString("base64url")}`;
}

/** Whether `newCallId` made this id. Such an id is unique, so it stands for the whole call. */
export function isOwnCallId(id: string): boolean {
  return OWN_CALL_ID.test(id);
}

export function newId(prefix: string): string {
  return prefix + randomBytes(16).toString("hex");
}

/** Whether `newId` could have made this, for text from outside that is about to be looked up. */
export function isId(text: string): boolean {
  return /^[a-z]+_[\da-f]{32}$/.test(text);
}
