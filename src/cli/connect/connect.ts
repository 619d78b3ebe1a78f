import { existsSync, readdirSync, rmdirSync, rmSync, statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import type { Settings } from "../../app/settings/table.ts";
import { commandLine } from "../../core/advice.ts";
import { failure } from "../../core/failure.ts";
import { SettingsFile } from "../../files/editing/settings-file.ts";
import { lastingCommand } from "../lasting-command.ts";
import type { Target } from "../launch/client.ts";
import { CLIENTS } from "../launch/clients.ts";
import { geminiName } from "../launch/gemini.ts";
import type { Wanted } from "../launch/offer.ts";
import { findGateway, startLine, targetAt, targetFromCatalog, type Whereabouts } from "../launch/target.ts";
import { type ConnectableName, connectionFolder, recordFile } from "./connections.ts";
import { issueClientKey, revokeClientKey } from "./issue-key.ts";
import { type Connection, type FilePlan, PLANS } from "./plans.ts";
import { type ConnectionRecord, type FileChange, readRecord, undone, writeDocument } from "./record.ts";
import { changesIn } from "./report.ts";

/** A file as it is, and as it is to be. */
interface Rewrite {
  readonly current: SettingsFile;
  readonly next: SettingsFile;
  readonly change: FileChange;
}

/** Connecting again starts from the user's own settings, and keeps the earlier choice of models. */
export async function connectClient(
  name: ConnectableName,
  given: Partial<Wanted>,
  settings: Whereabouts,
): Promise<void> {
  const { dataDir } = settings;
  const { title } = CLIENTS[name];
  const plan = PLANS[name]();
  const earlier = readRecord(recordFile(dataDir, name));
  const elsewhere = earlier?.changes.find((change) => !plan.files.some(({ file }) => resolve(file) === change.file));
  if (elsewhere) {
    throw failure(`${title} is connected in ${elsewhere.file}. Run \`${commandLine(`disconnect ${name}`)}\` first.`);
  }
  if (settings.port === 0) throw failure("connect needs the port that the gateway will listen on, not 0.");

  const wanted = {
    model: given.model ?? earlier?.model ?? "auto",
    smallModel: given.smallModel ?? earlier?.smallModel,
  };
  const { url, isRunning } = await findGateway(settings);
  const folder = connectionFolder(dataDir, name);
  const key = await issueClientKey(settings, name);
  const keyCommand = [...lastingCommand(), "key", "--client", name, "--data-dir", dataDir];
  let target: Target;
  let rewrites: (Rewrite & FilePlan)[];
  try {
    target = await (isRunning ? targetAt(url, key, wanted, settings) : targetFromCatalog(url, wanted, settings));
    rewrites = plan.files.map((file) => ({
      ...file,
      ...rewriteFor(file, { target, key, keyCommand, folder }, earlier),
    }));
  } catch (caught) {
    if (!earlier) await revokeClientKey(settings, name);
    throw caught;
  }

  // The record comes first, so that `disconnect` can undo a change that is cut short.
  const offered = [...new Set(target.models.flatMap((model) => [model.name, geminiName(model)]))];
  writeDocument(recordFile(dataDir, name), { ...wanted, offered, changes: rewrites.map(({ change }) => change) });
  for (const [file, json] of Object.entries(plan.documents?.(target) ?? {})) writeDocument(join(folder, file), json);
  for (const rewrite of rewrites) apply(rewrite, rewrite.holdsKey ? 0o600 : undefined);

  const overriding = Object.keys(process.env).filter((variable) => plan.overriddenBy?.test(variable));
  const lines = [
    `\n${title} now uses Caretgate at ${url}, with ${target.model.name} and a key of its own named "${name}".`,
    `Restart it if it is open. To undo this: ${commandLine(`disconnect ${name}`)}`,
    plan.note,
    overriding.length > 0 && `Unset ${overriding.join(" and ")} in your shell, or these settings will be overridden.`,
    !isRunning && `No gateway is running there. Run \`${startLine("start", settings)}\`.`,
    !isRunning && `To have it start at login, run \`${startLine("service install", settings)}\` instead.`,
  ];
  console.log(lines.filter(Boolean).join("\n"));
}

export async function disconnectClient(name: ConnectableName, settings: Settings): Promise<void> {
  const { title } = CLIENTS[name];
  const record = readRecord(recordFile(settings.dataDir, name));
  if (!record) return console.log(`${title} is not connected.`);

  // Every file is parsed before any is written.
  const rewrites = record.changes.map((change) => {
    const current = SettingsFile.read(change.file);
    return { current, next: undone(current, change, record.offered), change };
  });
  for (const rewrite of rewrites) {
    const { next, change } = rewrite;
    apply(rewrite, change.mode);
    const original = new SettingsFile(change.file, change.original);
    for (const { path } of change.edits) {
      const value = next.get(...path);
      if (value !== undefined && !original.has({ path, value: structuredClone(value) })) {
        console.log(`  You have changed ${path.join(".")} since, so it stays.`);
      }
    }
  }
  for (const { file, madeFolder } of record.changes) if (madeFolder) removeIfEmpty(dirname(file), madeFolder);
  await revokeClientKey(settings, name);
  rmSync(connectionFolder(settings.dataDir, name), { recursive: true });
  console.log(`\n${title} no longer uses Caretgate, and its key is removed. Restart it if it is open.`);
}

function rewriteFor(plan: FilePlan, connection: Connection, earlier: ConnectionRecord | undefined): Rewrite {
  const file = resolve(plan.file);
  const current = SettingsFile.read(file);
  const last = earlier?.changes.find((change) => change.file === file);
  const own = earlier && last ? undone(current, last, earlier.offered) : current;
  const edits = plan.edits(connection, own);
  const ownMode = plan.holdsKey && own.text !== undefined ? statSync(file).mode & 0o777 : undefined;
  const { mode, madeFolder } = last ?? { mode: ownMode, madeFolder: outermostMissing(dirname(file)) };
  const isUpToDate = edits.every((edit) => current.has(edit)) && edits.length === last?.edits.length;
  return {
    current,
    next: isUpToDate ? current : own.with(edits),
    change: { file, original: own.text, mode, madeFolder, model: plan.model, edits },
  };
}

function apply({ current, next, change }: Rewrite, mode: number | undefined): void {
  if (next.text !== current.text) next.save(mode);
  const paths = change.edits.map(({ path }) => path);
  console.log(changesIn(current, next, paths));
}

function outermostMissing(folder: string): string | undefined {
  return existsSync(folder) || dirname(folder) === folder ? undefined : (outermostMissing(dirname(folder)) ?? folder);
}

/** Removes a folder and those above it, as far as `outermost`, while they are empty. */
function removeIfEmpty(folder: string, outermost: string): void {
  if (!existsSync(folder) || readdirSync(folder).length > 0) return;
  rmdirSync(folder);
  if (folder !== outermost) removeIfEmpty(dirname(folder), outermost);
}
