// What `start`, `stop` and `restart` do.
import { existsSync } from "node:fs";
import { gatewayKey } from "../../app/gateway-key.ts";
import { type GatewayRecord, portOf, runningGateways } from "../../app/running.ts";
import { type Flags, loadSettings } from "../../app/settings/load.ts";
import { flagOf, type Settings } from "../../app/settings/table.ts";
import { commandLine } from "../../core/advice.ts";
import { failure } from "../../core/failure.ts";
import { backgroundBanner } from "../output/banner.ts";
import { runSteps, serviceOf } from "../service/manager.ts";
import { offerSignIn } from "../sign-in.ts";
import { givenSettings, invocationOf, portable } from "./flags.ts";
import { checkStartable } from "./preflight.ts";
import { spawnGateway, untilServing, untilSettled } from "./start.ts";
import { backgroundGateway, readSaved, save, savedFile } from "./state.ts";
import { stopGateway } from "./stop.ts";

/** Without flags of its own, this starts the service if one is installed. */
export async function start(flags: Flags): Promise<void> {
  const settings = loadSettings(flags);
  const { dataDir } = settings;
  const running =
    backgroundGateway(dataDir) ??
    runningGateways(dataDir).find((gateway) => gateway.mode === "foreground" && portOf(gateway) === settings.port);
  if (running) return reportRunning(running, flags, settings);
  if (hasService(dataDir) && givenSettings(flags).length === 0) return startService(dataDir);
  await offerSignIn(settings);
  await startDetached(flags, settings);
}

export async function stop(dataDir: string, port: number | undefined): Promise<void> {
  await untilSettled(dataDir);
  const gateway = port === undefined ? onlyGateway(dataDir) : gatewayOn(dataDir, port);
  if (gateway) await stopGateway(dataDir, gateway);
  // The manager would bring back a gateway that was killed, or that keeps failing to start.
  if (hasService(dataDir) && (gateway ? gateway.mode === "service" : port === undefined))
    await runSteps(serviceOf(dataDir).stop);
  if (gateway) return console.log(`Stopped the gateway at ${gateway.url}.`);
  const other = port === undefined && runningGateways(dataDir)[0];
  const place = port === undefined ? "" : `on port ${port} `;
  console.log(other ? endsWithClient(other) : `No gateway is running ${place}with the data folder ${dataDir}.`);
}

/** Keeps the flags of the last start, apart from those that are given again. */
export async function restart(given: Flags): Promise<void> {
  const { dataDir } = loadSettings(given);
  await untilSettled(dataDir);
  const running = backgroundGateway(dataDir);
  if (running ? running.mode === "service" : hasService(dataDir)) {
    if (givenSettings(given).length > 0)
      throw failure(`To change the service's flags: ${commandLine("service install")}`);
    const saved = readSaved(dataDir, "service");
    await checkStartable({ ...saved?.flags, ...given }, saved?.env ?? {});
    if (running) await stopGateway(dataDir, running);
    await runSteps(serviceOf(dataDir).stop);
    return startService(dataDir);
  }

  const flags = { ...readSaved(dataDir, "background")?.flags, ...given };
  const settings = loadSettings(flags);
  await offerSignIn(settings);
  await checkStartable(flags, process.env);
  if (running) await stopGateway(dataDir, running);
  await startDetached(flags, settings);
}

export async function startService(dataDir: string): Promise<void> {
  const gateway = await untilServing(dataDir, async () => void (await runSteps(serviceOf(dataDir).start)));
  const { CARETGATE_API_KEY: value } = readSaved(dataDir, "service")?.env ?? {};
  console.log(backgroundBanner(gateway, value ? { value } : gatewayKey(dataDir)));
}

/** Windows' scheduler runs this. A gateway that it ran directly would keep a console window open. */
export async function startForScheduler(flags: Flags): Promise<void> {
  const settings = loadSettings(flags);
  await spawnGateway(settings.dataDir, "service", invocationOf(flags, settings));
}

async function startDetached(flags: Flags, settings: Settings): Promise<void> {
  const { dataDir } = settings;
  let ownPid: number | undefined;
  const gateway = await untilServing(dataDir, async () => {
    const child = await spawnGateway(dataDir, "background", invocationOf(flags, settings));
    ownPid = child.pid;
    return child;
  });
  if (gateway.pid !== ownPid) return console.log(alreadyRunning(gateway));
  save(dataDir, "background", { flags: portable(flags, settings) });
  console.log(backgroundBanner(gateway, gatewayKey(dataDir)));
}

/** Fails if the flags ask for a gateway other than the one that is running. */
function reportRunning(gateway: GatewayRecord, flags: Flags, settings: Settings): void {
  const { mode, demo, backend } = gateway;
  const earlier = mode === "background" || mode === "service" ? readSaved(settings.dataDir, mode)?.flags : {};
  const actual: Partial<Settings> = { ...loadSettings({ ...earlier, dataDir: settings.dataDir }), demo };
  const isMet = (name: keyof Settings): boolean =>
    name === "port"
      ? [0, portOf(gateway)].includes(settings.port)
      : settings[name] === (name === "backend" ? backend : actual[name]);
  const unmet = givenSettings(flags).filter((name) => !isMet(name));
  const remedy = mode === "background" ? "restart" : mode === "service" ? "service install" : "stop";
  if (unmet.length > 0)
    throw failure(
      `${alreadyRunning(gateway)} It does not have this ${unmet.map(flagOf).join(" or ")}. Use \`${commandLine(remedy)}\`.`,
    );
  console.log(alreadyRunning(gateway));
}

function alreadyRunning({ url, mode, demo }: GatewayRecord): string {
  const place = mode === "foreground" ? "in a terminal" : "in the background";
  return `A ${demo ? "demo " : ""}gateway is already running ${place}, at ${url}.`;
}

function hasService(dataDir: string): boolean {
  return existsSync(savedFile(dataDir, "service"));
}

/** The gateway in the background, or else the one in a terminal. A private gateway is left to its client. */
function onlyGateway(dataDir: string): GatewayRecord | undefined {
  const gateways = runningGateways(dataDir);
  const [first, second] = gateways.filter(({ mode }) => mode !== "private");
  if (first?.mode === "foreground" && second) {
    const ports = gateways.filter(({ mode }) => mode === "foreground").map(portOf);
    throw failure(`Gateways are running on ports ${ports.join(", ")}. Say which to stop with --port.`);
  }
  return first;
}

function gatewayOn(dataDir: string, port: number): GatewayRecord | undefined {
  const gateway = runningGateways(dataDir).find((gateway) => portOf(gateway) === port);
  if (gateway?.mode === "private") throw failure(endsWithClient(gateway));
  return gateway;
}

function endsWithClient({ url }: GatewayRecord): string {
  return `The gateway at ${url} was started for one client, and ends when that client does.`;
}
