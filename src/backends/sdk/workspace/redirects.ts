/** The SDK's fetch tool follows redirects without asking its hook, so one allowed host could lead it to any other. */

/** A fragment, which is never sent. */
const MARK = "#unfollowed";

/** The same address, but a redirect from it is only reported. */
export function withoutRedirects(url: string): string {
  return url.replace(/#.*$/s, "") + MARK;
}

/** Wraps this process's `fetch`, which the tool calls with nothing but the address. */
export function reportRedirects(): void {
  const { fetch } = globalThis;
  globalThis.fetch = async (input, init) => {
    if (typeof input !== "string" || !input.endsWith(MARK)) return fetch(input, init);
    const response = await fetch(input, { ...init, redirect: "manual" });
    const { status, headers } = response;
    const target = status >= 300 && status < 400 && status !== 304 && headers.get("location");
    if (!target) return response;
    await response.body?.cancel();
    return new Response(`This redirects to ${URL.parse(target, input) ?? target}. Fetch that to go on.`, { status });
  };
}
