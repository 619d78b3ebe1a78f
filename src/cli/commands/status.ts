// Prompts and scripts run this often, so it imports nothing that is slow to load.
import { existsSync } from "node:fs";
import { Command } from "commander";
import { manifest } from "../../app/manifest.ts";
import { type GatewayRecord, type Mode, runningGateways } from "../../app/running.ts";
import { type FolderFlags, locateDataDir } from "../../app/settings/locate.ts";
import { commandLine } from "../../core/advice.ts";
import { savedFile } from "../background/state.ts";
import { connectedClients } from "../connect/connections.ts";
import { withFolderFlags } from "../folder-flags.ts";
import { columns } from "../output/columns.ts";

interface Status {
  /** Whether there is a gateway for any client to use, which a private one is not. */
  readonly running: boolean;
  readonly url: string | null;
  readonly pid: number | null;
  readonly dataDir: string;
  readonly gateways: readonly Omit<GatewayRecord, "id" | "machine">[];
  /** Whether it is set to start at login. */
  readonly service: boolean;
  readonly connected: readonly string[];
}

const PLACES: Readonly<Record<Mode, string>> = {
  service: "as a service",
  background: "in the background",
  foreground: "in a terminal",
  private: "for one launched client",
};

export const status = withFolderFlags(new Command("status"))
  .description("say whether the gateway is running, and which clients are connected")
  .option("--json", "print it as JSON")
  .action(async ({ json, ...flags }: FolderFlags & { json?: true }) => {
    const found = statusOf(await locateDataDir(flags));
    console.log(json ? JSON.stringify(found, null, 2) : describe(found));
  });

function statusOf(dataDir: string): Status {
  const gateways = runningGateways(dataDir).map(({ id, machine, ...shown }) => shown);
  const shared = gateways.find(({ mode }) => mode !== "private");
  return {
    running: shared !== undefined,
    url: shared?.url ?? null,
    pid: shared?.pid ?? null,
    dataDir,
    gateways,
    service: existsSync(savedFile(dataDir, "service")),
    connected: connectedClients(dataDir),
  };
}

function describe({ running, gateways, dataDir, service, connected }: Status): string {
  return columns([
    ...(running ? [] : [["Gateway", `not running. Start it with: ${commandLine("start")}`]]),
    ...gateways.flatMap(({ url, mode, pid, demo, backend, version, startedAt }) => [
      ["Gateway", `running ${PLACES[mode]} at ${url}`],
      ["", `process ${pid}, ${demo ? "demo on " : ""}${backend}, version ${version}, up ${timeSince(startedAt)}`],
      ...(version === manifest.version ? [] : [["", `Version ${manifest.version} is installed. Restart to use it.`]]),
    ]),
    ["At login", service ? "starts" : `does not start. To have it start: ${commandLine("service install")}`],
    ["Connected", connected.join(", ") || `no client. To connect one: ${commandLine("connect codex")}`],
    ["Data folder", dataDir],
  ]);
}

function timeSince(startedAt: string): string {
  const minutes = Math.floor((Date.now() - Date.parse(startedAt)) / 60_000);
  if (minutes < 1) return "under a minute";
  if (minutes < 120) return `${minutes} min`;
  return minutes < 48 * 60 ? `${Math.floor(minutes / 60)} hours` : `${Math.floor(minutes / (24 * 60))} days`;
}
