import { logIfBug } from "../../core/error.ts";
import { removeFolder } from "../../sandbox/folders.ts";
import type { SessionRow } from "../../store/session-change.ts";
import { repositoryOf } from "../checkout/repository.ts";
import type { Services } from "../services.ts";
import { eventsTopic } from "./journal.ts";
import { outputDirOf } from "./output.ts";

const DAY_MS = 86_400_000;
/** Few at a time, since a crash would leave the folders of a whole batch behind. */
const BATCH = 10;

/** Ends a deleted session's processes on this machine, and removes its files. */
export async function removeFiles(
  services: Services,
  { id, workspace, is_private, checkout }: SessionRow,
): Promise<void> {
  await services.shells.remove(id);
  await removeFolder(outputDirOf(services, id));
  if (checkout !== null) await removeFolder(repositoryOf(workspace));
  if (is_private) await removeFolder(workspace);
}

/** Deletes the sessions that have been idle for their agent's `retentionDays`, and expired idempotency keys. What fails is logged. */
export async function deleteIdleSessions(services: Services, closing: AbortSignal): Promise<void> {
  const { registry, store, nodes, log } = services;
  const warn = (subject: string, caught: unknown): void =>
    log.warn(`Could not delete ${subject}: ${logIfBug(log, caught, `${subject} could not be deleted`).message}`);

  async function sweep(name: string): Promise<void> {
    // An agent with a mistake keeps its sessions.
    const days = (await registry.get(name).catch(() => undefined))?.retentionDays;
    for (let isFull = true; days && isFull && !closing.aborted; ) {
      const sessions = await store.deleteIdle(name, Math.round(Date.now() - days * DAY_MS), BATCH);
      for (const session of sessions) {
        nodes.publish(eventsTopic(session.id));
        log.info(`Deleted the idle session ${session.id} of ${name}.`);
        await removeFiles(services, session).catch((caught: unknown) => warn(`the files of ${session.id}`, caught));
      }
      isFull = sessions.length === BATCH;
    }
  }

  try {
    for (const name of await registry.names()) await sweep(name);
    await store.idempotencyKeys.deleteExpired();
  } catch (caught) {
    warn("idle sessions", caught);
  }
}
