// What each `caretgate keys` command does. A key goes to standard output alone, so that a script can capture it.
import { periodAround } from "../accounts/budget.ts";
import { hashKey, newKey } from "../accounts/keys.ts";
import { type KeyAllowances, type NamedKey, NO_LIMITS } from "../accounts/person.ts";
import { commandLine } from "../core/advice.ts";
import { failure } from "../core/failure.ts";
import { OWNER } from "../core/ids.ts";
import type { Store } from "../store/store.ts";
import { type AllowanceFlags, checkName, LIMIT_HEADINGS, limitCells, withFlags } from "./allowances.ts";
import { columns } from "./output/columns.ts";
import { costCell } from "./output/usage.ts";
import { expiryOf } from "./times.ts";

export interface KeyFlags extends AllowanceFlags {
  readonly user?: string;
  readonly expires?: string;
  readonly json?: true;
}

export async function add(store: Store, flags: KeyFlags, name: string): Promise<void> {
  checkName(name);
  const owner = await ownerOf(store, flags);
  const key = newKey();
  const allowances = apply(NO_LIMITS, flags);
  if (!(await store.keys.add({ ...allowances, owner, name }, hashKey(key))))
    throw failure(`There is a key ${name} already. To replace it, remove it first.`);
  console.log(key);
  console.error(`Added the key ${name}. It is not shown again.${expiryNote(allowances)}`);
}

export async function list(store: Store, flags: KeyFlags): Promise<void> {
  const keys = await store.keys.list(flags.user === undefined ? undefined : await ownerOf(store, flags));
  const [today, thisMonth] = [await spentIn("day", store), await spentIn("month", store)];
  if (flags.json) {
    const rows = keys.map(({ owner, ...key }) => ({
      ...key,
      user: owner,
      today: today({ ...key, owner }),
      thisMonth: thisMonth({ ...key, owner }),
    }));
    return console.log(JSON.stringify(rows, undefined, 2));
  }
  if (keys.length === 0) return console.log(`There are no named keys. \`${commandLine("keys add NAME")}\` makes one.`);
  const rows = keys.map((key) => [
    key.name,
    key.owner,
    key.models?.join(",") ?? "any",
    key.agents.join(",") || "none",
    ...limitCells(key),
    ...[today(key), thisMonth(key)].map(
      (spent) => costCell(spent) + (spent.cost && spent.unpricedTokens ? " + unknown" : ""),
    ),
    expiryCell(key),
  ]);
  const headings = ["NAME", "USER", "MODELS", "AGENTS", ...LIMIT_HEADINGS, "TODAY", "THIS MONTH", "EXPIRES"];
  console.log(`${columns([headings, ...rows])}\n\nDollars are values at list price, and not what Cursor charged.`);
}

export async function update(store: Store, flags: KeyFlags, name: string): Promise<void> {
  if (Object.keys(flags).every((flag) => flag === "user"))
    throw failure("Say what to change, such as --daily-dollars or --expires.");
  const key = await existing(store, flags, name);
  const allowances = apply(key, flags);
  await store.keys.update(key, { allowances });
  console.error(`Updated the key ${name}.${expiryNote(allowances)}`);
}

export async function remove(store: Store, flags: KeyFlags, name: string): Promise<void> {
  await store.keys.remove(await existing(store, flags, name));
  console.error(`Removed the key ${name}.`);
}

async function ownerOf({ users }: Store, { user = OWNER }: KeyFlags): Promise<string> {
  const name = user.toLowerCase();
  if (name !== OWNER && !(await users.find({ name }))) throw failure(`There is no user ${name}.`);
  return name;
}

async function existing(store: Store, flags: KeyFlags, name: string): Promise<NamedKey> {
  const key = await store.keys.find({ owner: await ownerOf(store, flags), name });
  if (key) return key;
  const other = (await store.keys.list()).find((key) => key.name === name);
  if (other) throw failure(`The key ${name} belongs to ${other.owner}: give --user ${other.owner}.`);
  throw failure(`There is no key ${name}. \`${commandLine("keys list")}\` shows those that there are.`);
}

function apply(now: KeyAllowances, flags: KeyFlags): KeyAllowances {
  return { ...withFlags(now, flags), expiresAt: flags.expires === undefined ? now.expiresAt : expiryOf(flags.expires) };
}

function spentIn(period: "day" | "month", { ledger }: Store): ReturnType<Store["ledger"]["usage"]["ofKeys"]> {
  return ledger.usage.ofKeys({ since: periodAround(period, Date.now()).start });
}

/** `3m` is minutes, and a change to a key that has expired does not renew it. */
function expiryNote(key: KeyAllowances): string {
  return key.expiresAt === undefined ? "" : ` Its expiry is ${expiryCell(key)}.`;
}

function expiryCell({ expiresAt }: KeyAllowances): string {
  if (expiresAt === undefined) return "never";
  // Swedish writes a local time as ISO does.
  const time = new Date(expiresAt).toLocaleString("sv", { dateStyle: "short", timeStyle: "short" });
  return expiresAt > Date.now() ? time : `${time} (expired)`;
}
