import type { Settings } from "../../app/settings/table.ts";
import { tryProxy } from "../../backends/cursor/address.ts";
import { hasProxy } from "../../core/proxy/variables.ts";
import { attempt, type Finding, note, ok } from "./finding.ts";

/** Whether the proxy opens a tunnel to Cursor. There is no row without a proxy. */
export async function checkProxy({ demo, backend }: Settings): Promise<Finding[]> {
  if (!hasProxy()) return [];
  const outcome = await attempt("opens no tunnel to Cursor", "", async () => {
    if (demo) return note("none is used in the demo");
    if (backend === "acp") return note("left to Cursor's CLI");
    const proxy = await tryProxy();
    return proxy ? ok(`${proxy.variable}: opens a tunnel to Cursor`) : note("not used for Cursor's address");
  });
  return [{ check: "Proxy", ...outcome }];
}
