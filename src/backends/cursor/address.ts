/** Where Cursor is, and the proxy on the way there. */
import { openTunnel } from "../../core/proxy/tunnel.ts";
import { type ProxyServer, proxyFor } from "../../core/proxy/variables.ts";

export function backendAddress(): string {
  return process.env.CURSOR_BACKEND_URL || "https://api2.cursor.sh";
}

export function isCursor({ hostname, origin }: URL): boolean {
  return /(^|\.)cursor\.(sh|com)$/.test(hostname) || origin === URL.parse(backendAddress())?.origin;
}

/** The proxy for Cursor's backend, if any. Throws if its variable is malformed. */
export function cursorProxy(): ProxyServer | undefined {
  const url = URL.parse(backendAddress());
  return url ? proxyFor(url) : undefined;
}

/** `cursorProxy`, once it has shown that it opens a tunnel. */
export async function tryProxy(): Promise<ProxyServer | undefined> {
  const proxy = cursorProxy();
  if (proxy) (await openTunnel(proxy, new URL(backendAddress()))).destroy();
  return proxy;
}
