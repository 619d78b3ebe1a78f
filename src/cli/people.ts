// What each `caretgate users` command does. A key goes to standard output alone, so that a script can capture it.

import { once } from "node:events";
import { rm } from "node:fs/promises";
import { text } from "node:stream/consumers";
import { hashKey, newKey, sealCursorKey } from "../accounts/keys.ts";
import { NO_LIMITS, type Person, type PersonAllowances } from "../accounts/person.ts";
import { failure } from "../core/failure.ts";
import { OWNER } from "../core/ids.ts";
import type { Users } from "../store/users.ts";
import { type AllowanceFlags, checkName, LIMIT_HEADINGS, limitCells, withFlags } from "./allowances.ts";
import { columns } from "./output/columns.ts";

export interface PersonFlags extends AllowanceFlags {
  readonly role?: PersonAllowances["role"];
}

/** How long `add` waits for a key on standard input, which a script may leave open without writing to it. */
const PIPE_WAIT_MS = 2000;

export async function add(users: Users, name: string, flags: PersonFlags): Promise<void> {
  checkName(name);
  if (name === OWNER) throw failure(`The name ${OWNER} belongs to whoever runs the gateway.`);
  const allowances = apply({ ...NO_LIMITS, role: "member" }, flags);
  const piped = await pipedText();
  const cursorKey = piped.trim() ? await sealCursorKey(process.env.CARETGATE_SECRET, name, piped) : undefined;
  const key = newKey();
  if (!(await users.add({ name, cursorKey, ...allowances }, hashKey(key))))
    throw failure(`There is a user ${name} already.`);
  console.log(key);
  const next = cursorKey
    ? ""
    : " No Cursor key came on standard input: use `users set-cursor-key`, or they can enter it in the console.";
  console.error(`Added ${name}. That is their key, and it is not shown again.${next}`);
}

export async function list(users: Users): Promise<void> {
  const rows = (await users.list()).map((user) => [
    user.name,
    user.role,
    user.cursorKey ? "set" : "missing",
    user.models?.join(",") ?? "any",
    user.role === "admin" ? "all" : user.agents.join(",") || "none",
    ...limitCells(user),
  ]);
  const headings = ["NAME", "ROLE", "CURSOR KEY", "MODELS", "AGENTS", ...LIMIT_HEADINGS];
  console.log(rows.length > 0 ? columns([headings, ...rows]) : "There are no users but the owner.");
}

export async function update(users: Users, name: string, flags: PersonFlags): Promise<void> {
  if (Object.keys(flags).length === 0) throw failure("Say what to change, such as --role or --daily-tokens.");
  await users.update(name, { allowances: apply(await existing(users, name), flags) });
  console.error(`Updated ${name}.`);
}

export async function remove(users: Users, name: string): Promise<void> {
  await existing(users, name);
  for (const workspace of await users.remove(name))
    await rm(workspace, { recursive: true, force: true, maxRetries: 3 });
  console.error(`Removed ${name}.`);
}

export async function rotateKey(users: Users, name: string): Promise<void> {
  await existing(users, name);
  const key = newKey();
  await users.update(name, { keyHash: hashKey(key) });
  console.log(key);
  console.error(`That is the new key of ${name}, and it is not shown again.`);
}

export async function setCursorKey(users: Users, name: string): Promise<void> {
  await existing(users, name);
  if (process.stdin.isTTY) console.error("Paste the Cursor key, then press Enter and Ctrl-D.");
  await users.update(name, {
    cursorKey: await sealCursorKey(process.env.CARETGATE_SECRET, name, await text(process.stdin)),
  });
  console.error(`Stored the Cursor key of ${name}.`);
}

async function existing(users: Users, name: string): Promise<Person> {
  const user = await users.find({ name });
  if (!user) throw failure(`There is no user ${name}.`);
  return user;
}

function apply(now: PersonAllowances, flags: PersonFlags): PersonAllowances {
  return { role: flags.role ?? now.role, ...withFlags(now, flags) };
}

async function pipedText(): Promise<string> {
  if (process.stdin.isTTY) return "";
  const hasSpoken = await once(process.stdin, "readable", { signal: AbortSignal.timeout(PIPE_WAIT_MS) }).catch(
    () => false,
  );
  if (hasSpoken) return text(process.stdin);
  process.stdin.destroy();
  return "";
}
