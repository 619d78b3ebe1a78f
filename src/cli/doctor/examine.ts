import { manifest } from "../../app/manifest.ts";
import { type Flags, loadSettings } from "../../app/settings/load.ts";
import type { Settings } from "../../app/settings/table.ts";
import { checkAccount } from "./account.ts";
import { checkClients } from "./clients.ts";
import { checkDataFolder } from "./data-folder.ts";
import { causeOf, type Finding, failed, ok, skipped } from "./finding.ts";
import { checkHosting } from "./hosting.ts";
import { costOf, type LiveOptions } from "./probes/index.ts";
import { checkProxy } from "./proxy.ts";

/** Runs every check. With `live` it also runs the probes. */
export async function examine(flags: Flags, live: LiveOptions | undefined): Promise<Finding[]> {
  return [
    { check: "Caretgate", ...ok(`${manifest.version} on ${process.platform} ${process.arch}`) },
    // On a Node that is too old, bin.ts has given the remedy and exited.
    { check: "Node", ...ok(process.versions.node) },
    ...(await checkConfigured(flags, live)),
    ...(await checkClients()),
  ];
}

async function checkConfigured(flags: Flags, live: LiveOptions | undefined): Promise<Finding[]> {
  let settings: Settings;
  try {
    settings = loadSettings(flags);
  } catch (caught) {
    const dependent = ["Data folder", "Credential", "Backend", ...(live === undefined ? [] : ["Live probes"])];
    return [
      { check: "Configuration", ...failed("has a mistake", causeOf(caught)) },
      ...dependent.map((check) => ({ check, ...skipped("needs the configuration") })),
    ];
  }
  if (live && !settings.demo) console.error(`${costOf(live)}\n`);
  return [
    { check: "Configuration", ...ok("valid") },
    ...(await checkDataFolder(settings)),
    ...(await checkHosting(settings)),
    ...(await checkProxy(settings)),
    ...(await checkAccount(settings, live)),
  ];
}
