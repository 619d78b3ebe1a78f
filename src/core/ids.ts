import { randomBytes } from "node:crypto";

/** The principal who runs the gateway. */
export const OWNER = "owner";

// Short and plain enough to come back unchanged from every client: 37 characters with a node's id.
const OWN_CALL_ID = /^call_cg[\w-]{22}([\da-f]{8})?$/;

/** With several nodes, the id also says which of them holds the call's run. */
export function newCallId(nodeId = ""): string {
  return `call_cg${randomBytes(16).toString("base64url")}${nodeId}`;
}

export function newNodeId(): string {
  return randomBytes(4).toString("hex");
}

export function nodeOfCall(id: string): string | undefined {
  return OWN_CALL_ID.exec(id)?.[1];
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
