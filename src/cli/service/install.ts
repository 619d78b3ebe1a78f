// What `service install` and `service uninstall` do.
import { closeSync, existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { backgroundLog } from "../../app/log-file.ts";
import { type Flags, loadSettings } from "../../app/settings/load.ts";
import type { Settings } from "../../app/settings/table.ts";
import { shellLine } from "../../app/shell-line.ts";
import { commandLine } from "../../core/advice.ts";
import { CaretgateError } from "../../core/error.ts";
import { failure, systemFailure } from "../../core/failure.ts";
import { startService } from "../background/control.ts";
import { invocationOf, portable } from "../background/flags.ts";
import { checkStartable } from "../background/preflight.ts";
import { openLog } from "../background/start.ts";
import { backgroundGateway, readSaved, save, savedFile } from "../background/state.ts";
import { stopGateway } from "../background/stop.ts";
import { lastingCommand } from "../lasting-command.ts";
import { offerSignIn } from "../sign-in.ts";
import type { Job, Step } from "./definition.ts";
import { runSteps, serviceOf } from "./manager.ts";

/** A service gets no variables from the user's shell. These are no secret, and Node reads some before our code runs. */
const IN_UNIT = /^(PATH|NODE_EXTRA_CA_CERTS|NODE_USE_SYSTEM_CA)$/;
/** These may be secret, so they are kept in the data folder. */
const IN_DATA_FOLDER =
  /^(CARETGATE_(?!DATA_DIR$|CONFIG$)\w+|CURSOR_(API_KEY|BACKEND_URL|AGENT_BIN)|(HTTPS?|NO)_PROXY)$/i;

export async function install(flags: Flags): Promise<void> {
  const settings = loadSettings(flags);
  const { dataDir } = settings;
  const { job, env } = planOf(flags, settings);
  await offerSignIn(settings);
  await checkStartable(flags, process.env);

  const service = serviceOf(dataDir);
  const { file, encoding } = service;
  const added = Object.entries(readSaved(dataDir, "service")?.env ?? {}).filter(([name]) => !IN_DATA_FOLDER.test(name));
  // The manager would make the log readable by all.
  closeSync(openLog(dataDir));
  const earlier = existsSync(file) ? readFileSync(file) : undefined;
  write(file, Buffer.from(`${encoding ? "\uFEFF" : ""}${service.unit(job)}`, encoding));
  await runSteps(service.register).catch((caught: unknown) => {
    write(file, earlier);
    throw extended(caught, `Nothing was changed. \`${commandLine("start")}\` needs no service manager.`);
  });
  save(dataDir, "service", { flags: portable(flags, settings), env: { ...Object.fromEntries(added), ...env } });
  console.log(`Installed ${file}. The gateway now starts when you log in.`);
  const names = Object.keys(env).join(", ");
  if (names) console.log(`It gets ${names} from ${savedFile(dataDir, "service")}, which only you can read.`);
  console.log();

  const running = backgroundGateway(dataDir);
  if (running) await stopGateway(dataDir, running);
  await runSteps(service.stop);
  await startService(dataDir).catch((caught: unknown) => {
    throw extended(caught, `The service stays installed until \`${commandLine("service uninstall")}\`.`);
  });
}

export async function uninstall(dataDir: string): Promise<void> {
  const service = serviceOf(dataDir);
  const wasInstalled = existsSync(service.file) || existsSync(savedFile(dataDir, "service"));
  const running = backgroundGateway(dataDir);
  if (running?.mode === "service") await stopGateway(dataDir, running);
  await runSteps([...service.stop, ...service.unregister]);
  write(service.file, undefined);
  save(dataDir, "service", undefined);
  console.log(
    wasInstalled
      ? `Removed ${service.file}. The service is stopped, and no longer starts when you log in.`
      : `No service is installed for the data folder ${dataDir}.`,
  );
}

/** The unit goes to standard output alone, so that it can be redirected. */
export function printInstall(flags: Flags): void {
  const settings = loadSettings(flags);
  const { job, env } = planOf(flags, settings);
  const { file, unit, register, start } = serviceOf(settings.dataDir);
  process.stdout.write(unit(job));
  const names = Object.keys(env).join(", ");
  const kept = names && `, keeps ${names} in ${savedFile(settings.dataDir, "service")}`;
  console.error(`\nWithout --print, this writes the above to ${file}${kept}, and runs:`);
  console.error(linesOf([...register, ...start]));
}

export function printUninstall(dataDir: string): void {
  const { file, stop, unregister } = serviceOf(dataDir);
  console.log(`Without --print, this runs:\n${linesOf([...stop, ...unregister])}`);
  console.log(`and removes ${file} and ${savedFile(dataDir, "service")}.`);
}

function planOf(flags: Flags, settings: Settings): { job: Job; env: Record<string, string> } {
  const { args, env } = invocationOf(flags, settings);
  const matching = (pattern: RegExp): Record<string, string> =>
    Object.fromEntries(
      Object.entries(env).flatMap(([name, value]) => (value && pattern.test(name) ? [[name, value]] : [])),
    );
  const job: Job = {
    command: lastingCommand(),
    flags: args,
    env: matching(IN_UNIT),
    log: backgroundLog(settings.dataDir).path,
  };
  const broken = [...job.command, ...args, ...Object.values(job.env), job.log].find((text) => /\p{Cc}/u.test(text));
  if (broken) throw failure(`A service cannot be given ${JSON.stringify(broken)}, which has a control character.`);
  return { job, env: matching(IN_DATA_FOLDER) };
}

/** Without content, removes the file. */
function write(file: string, content: Buffer | undefined): void {
  try {
    if (content) {
      mkdirSync(dirname(file), { recursive: true });
      writeFileSync(file, content, { mode: 0o644 });
    } else rmSync(file, { force: true });
  } catch (caught) {
    throw systemFailure(`${content ? "write" : "remove"} ${file}`, caught);
  }
}

function extended(caught: unknown, more: string): unknown {
  return caught instanceof CaretgateError ? failure(`${caught.message} ${more}`) : caught;
}

function linesOf(steps: readonly Step[]): string {
  return steps.map(({ command }) => `  ${shellLine(...command)}`).join("\n");
}
