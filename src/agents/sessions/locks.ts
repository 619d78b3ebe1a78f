import { setTimeout as sleep } from "node:timers/promises";
import { changes, type Nodes } from "../../cluster/nodes.ts";
import { newId } from "../../core/ids.ts";
import { isInside } from "../../policy/paths.ts";
import type { Ticket, Tickets } from "../../store/tickets.ts";

const TOPIC = "locks";
const RETRY_MS = 1000;

/** Locks on folders, granted in order among all nodes. A lock also covers the folders inside its own. */
export class FolderLocks {
  readonly #tickets: Tickets;
  readonly #nodes: Nodes;
  readonly #closing: AbortSignal;
  /** The holders that have a ticket through this node. */
  readonly #holders = new Map<string, "waiting" | "holding">();

  constructor(tickets: Tickets, nodes: Nodes, closing: AbortSignal) {
    this.#tickets = tickets;
    this.#nodes = nodes;
    this.#closing = closing;
  }

  async during<T>(folder: string, signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    const holder = newId("lock_");
    try {
      await this.acquire(folder, holder, signal);
      return await work();
    } finally {
      await this.release(holder);
    }
  }

  /** `whileWaiting` is given the wait, if there is one. Whatever the outcome, `release` must follow. */
  async acquire(
    folder: string,
    holder: string,
    signal: AbortSignal,
    whileWaiting = (wait: Promise<void>): Promise<void> => wait,
  ): Promise<void> {
    const ticket = { holder, folder, node: this.#nodes.id };
    this.#holders.set(holder, "holding");
    await this.#tickets.take(ticket);
    if (await this.#isFirst(ticket)) return;
    this.#holders.set(holder, "waiting");
    const wait = async (): Promise<void> => {
      for await (const _ of changes(this.#nodes, TOPIC, signal)) {
        // While the database is down, nobody can let go either.
        if (await this.#isFirst(ticket).catch(() => false)) return void this.#holders.set(holder, "holding");
      }
      throw signal.reason;
    };
    await whileWaiting(wait());
  }

  isWaiting(holder: string): boolean {
    return this.#holders.get(holder) === "waiting";
  }

  /** A turn that has not settled keeps its place, for the node that takes it over. If the database is down, this goes on trying. */
  async release(holder: string): Promise<void> {
    if (!this.#holders.delete(holder)) return;
    const remove = async (): Promise<void> => {
      if (await this.#tickets.isUnsettledTurn(holder)) return;
      await this.#tickets.remove({ holder, node: this.#nodes.id });
      this.#nodes.publish(TOPIC);
    };
    const retry = (): void => {
      sleep(RETRY_MS, undefined, { signal: this.#closing }).then(
        () => remove().catch(retry),
        () => {},
      );
    };
    await remove().catch(retry);
  }

  async #isFirst(own: Omit<Ticket, "number" | "approvals">): Promise<boolean> {
    const tickets = await this.#tickets.all();
    const position = tickets.findIndex(({ holder }) => holder === own.holder);
    // Another node took this one for dead, as it may in an outage.
    if (position < 0) return this.#tickets.take(own).then(() => this.#isFirst(own));
    for (const ticket of tickets.slice(0, position)) {
      if (!isInside(ticket.folder, own.folder) && !isInside(own.folder, ticket.folder)) continue;
      if (!((await this.#isAbandoned(ticket)) && (await this.#tickets.remove(ticket)))) return false;
    }
    return true;
  }

  /** A turn that waits for a person outlasts its node, and so does its lock. */
  async #isAbandoned({ holder, node, approvals }: Ticket): Promise<boolean> {
    if (approvals > 0) return false;
    if (node !== this.#nodes.id) return !(await this.#nodes.isAlive(node));
    return !this.#holders.has(holder) && !(await this.#tickets.isUnsettledTurn(holder));
  }
}
