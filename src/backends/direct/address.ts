import { CaretgateError } from "../../core/error.ts";
import { isLoopback } from "../../core/proxy/variables.ts";

/** Gives an address, without a trailing slash, only if a credential may be sent there. */
export function trustedAddress(address: string, source: string): string {
  const url = URL.parse(address.includes("://") ? address : `https://${address}`);
  if (url?.protocol === "https:" || (url?.protocol === "http:" && isLoopback(url))) {
    return `${url.origin}${url.pathname}`.replace(/\/+$/, "");
  }
  const message = `${source} is "${address}". Caretgate sends your Cursor credentials only over https, or to this machine.`;
  throw new CaretgateError("upstream", message, { retryable: false });
}
