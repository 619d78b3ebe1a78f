import { hash, timingSafeEqual } from "node:crypto";
import type { IncomingHttpHeaders } from "node:http";
import { CaretgateError } from "../core/error.ts";

/** Throws unless the request carries the gateway's key, as a bearer token or in `x-api-key`. */
export function checkKey(headers: IncomingHttpHeaders, key: string): void {
  const bearer = /^bearer +(.+)$/i.exec(headers.authorization ?? "")?.[1];
  const offered = [bearer, headers["x-api-key"]].filter((value) => typeof value === "string");
  if (offered.some((value) => timingSafeEqual(hash("sha256", value, "buffer"), hash("sha256", key, "buffer")))) return;
  const problem = offered.length > 0 ? "That is not this gateway's key" : "This gateway needs its key";
  const remedy = "`caretgate key` prints it; send it as a bearer token or in x-api-key";
  throw new CaretgateError("unauthenticated", `${problem}: ${remedy}.`);
}
