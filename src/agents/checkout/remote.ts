// A repository's address, and the credentials that came in it.
import { resolve } from "node:path";
import { expandHome } from "../../policy/paths.ts";

export interface Remote {
  /** Without credentials, so that it can be stored and shown. */
  readonly url: string;
  readonly credentials?: { readonly username: string; readonly password: string };
}

const HAS_SCHEME = /^[a-z][\w+.-]*:\/\//i;
const SCP_LIKE = /^([\w.+-]+@)?(\w[\w.-]+|\[[\da-f:]+\]):(?!:)/i;
const ENCODE = "Put a name or password through encodeURIComponent.";

/** What is wrong with an address. It is never quoted, since it may hold a secret. */
export function problemWithUrl(text: string): string | undefined {
  if (/^-|\p{Cc}|^[\w+.-]+::/u.test(text)) return "is not the address of a repository.";
  if (!HAS_SCHEME.test(text)) return /^[^/]*:[^/]*@/.test(text) ? "needs https:// before a password." : undefined;
  const url = URL.parse(text);
  if (!url || /[?#]/.test(text)) return `is not a URL, or has a "?" or "#". ${ENCODE}`;
  if (!/^(https?|ssh|git|file):$/.test(url.protocol)) return "must be an https, http, ssh, git or file URL, or a path.";
  if (!url.protocol.startsWith("http"))
    return url.password ? "can have a password only with https or http." : undefined;
  if (url.pathname.includes("@")) return `has an "@" after its host. ${ENCODE}`;
  try {
    return /\p{Cc}/u.test(decodeURIComponent(url.username + url.password))
      ? "has a line break or control character in its name or password."
      : undefined;
  } catch {
    return `has a stray "%". ${ENCODE}`;
  }
}

/** For an address that has no problem. A relative path starts at `dir`. */
export function remoteOf(text: string, dir: string): Remote {
  if (!HAS_SCHEME.test(text)) return { url: SCP_LIKE.test(text) ? text : resolve(dir, expandHome(text)) };
  const { protocol, origin, pathname, username, password } = new URL(text);
  if (!protocol.startsWith("http")) return { url: text };
  const credentials = { username: decodeURIComponent(username), password: decodeURIComponent(password) };
  return { url: origin + pathname, ...((username || password) && { credentials }) };
}

/** For what Git or a server has said. A name without a password is a token. */
export function withoutSecrets(text: string, { credentials }: Remote): string {
  // The host's Git configuration can rewrite an address into one with credentials.
  const plain = text.replace(/(?<=:\/\/)[^\s/]+@/g, "");
  if (!credentials) return plain;
  const { username, password } = credentials;
  const secret = password && password !== "x-oauth-basic" ? password : username;
  const forms = [Buffer.from(`${username}:${password}`).toString("base64"), encodeURIComponent(secret), secret];
  return forms.reduce((rest, form) => rest.replaceAll(form, "***"), plain);
}
