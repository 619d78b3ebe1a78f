import { manifest } from "../../app/manifest.ts";
import { type Flags, loadSettings } from "../../app/settings/load.ts";
import type { Settings } from "../../app/settings/table.ts";
import { checkAccount } from "./account.ts";
import { checkClients } from "./clients.ts";
import { checkDataFolder } from "./data-folder.ts";
import { causeOf, type Finding, failed, ok, skipped } from "./finding.ts";
import { checkHosting } from "./hosting.ts";
import { checkProxy } from "./proxy.ts";

/** Runs every check. With `liveModel` it also runs the probes, on that model. */
export async function examine(flags: Flags, liveModel: string | undefined): Promise<Finding[]> {
  return [
    { check: "Caretgate", ...ok(`${manifest.version} on ${process.platform} ${process.arch}`) },
    // On a Node that is too old, bin.ts has given the remedy and exited.
    { check: "Node", ...ok(process.versions.node) },
    ...(await checkConfigured(flags, liveModel)),
    ...(await checkClients()),
  ];
}

async function checkConfigured(flags: Flags, liveModel: string | undefined): Promise<Finding[]> {
  let settings: Settings;
  try {
    settings = loadSettings(flags);
  } catch (caught) {
    const dependent = ["Data folder", "Credential", "Backend", ...(liveModel === undefined ? [] : ["Live probes"])];
    return [
      { check: "Configuration", ...failed("has a mistake", causeOf(caught)) },
      ...dependent.map((check) => ({ check, ...skipped("needs the configuration") })),
    ];
  }
  if (liveModel !== undefined && !settings.demo) {
    console.error("--live will spend a few requests on your Cursor account: at most nine short turns.\n");
  }
  return [
    { check: "Configuration", ...ok("valid") },
    ...(await checkDataFolder(settings)),
    ...(await checkHosting(settings)),
    ...(await checkProxy(settings)),
    ...(await checkAccount(settings, liveModel)),
  ];
}
