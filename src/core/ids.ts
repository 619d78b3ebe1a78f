import { randomUUID } from "node:crypto";

/** The principal who runs the gateway. */
export const OWNER = "owner";

// Short and plain enough to come back unchanged from every client: 37 characters with a node's id.
const OWN_CALL_ID = /^call_cg[\w-]{22}([\da-f]{8})?$/;

/** With several nodes, the id also says which of them holds the call's run. */
export function newCallId(nodeId = ""): string {
  return `call_cg${Buffer.from(randomHex(), "hex").toString("base64url")}${nodeId}`;
}

export function newNodeId(): string {
  return randomHex().slice(0, 8);
}

export function nodeOfCall(id: string): string | undefined {
  return OWN_CALL_ID.exec(id)?.[1];
}

/** Whether `newCallId` made this id. Such an id is unique, so it stands for the whole call. */
export function isOwnCallId(id: string): boolean {
  return OWN_CALL_ID.test(id);
}

export function newId(prefix: string): string {
  return prefix + randomHex();
}

/** The id of a ledger entry. Like a conversation's it begins with the time, so an index takes new ones at its end. */
export function newRequestId(): string {
  return `req_${newConversationId().replaceAll("-", "")}`;
}

/** A UUID of version 7: the time, and then 74 random bits. */
export function newConversationId(): string {
  const time = Date.now().toString(16).padStart(12, "0");
  return `${time.slice(0, 8)}-${time.slice(8)}-7${randomUUID().slice(15)}`;
}

/** Whether `newId` could have made this, for text from outside that is about to be looked up. */
export function isId(text: string): boolean {
  return /^[a-z]+_[\da-f]{32}$/.test(text);
}

/** 32 digits. Node keeps a stock of randomness for UUIDs, which makes them far quicker than `randomBytes`. */
function randomHex(): string {
  return randomUUID().replaceAll("-", "");
}
