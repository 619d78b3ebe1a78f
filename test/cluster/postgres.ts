// A PostgreSQL server of the test file's own, on loopback.
import { chownSync, existsSync, globSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { execa } from "execa";
import pg from "pg";
import { afterAll } from "vitest";
import { freePort } from "../support/free-port.ts";

const NOBODY = 65_534;

export async function usePostgres() {
  const postgres = await startPostgres();
  afterAll(postgres.remove);
  return postgres;
}

export async function startPostgres() {
  const bin = [...process.env.PATH.split(delimiter), ...globSync("/usr/lib/postgresql/*/bin")].find((dir) =>
    existsSync(join(dir, "initdb")),
  );
  if (!bin) throw new Error("These tests need PostgreSQL 14 or later: put its initdb and pg_ctl on the PATH.");
  const dir = mkdtempSync(join(tmpdir(), "caretgate-postgres-"));
  // PostgreSQL refuses to run as root.
  const user = process.getuid() === 0 ? { uid: NOBODY, gid: NOBODY } : {};
  if (user.uid) chownSync(dir, NOBODY, NOBODY);
  const run = (program, ...args) =>
    execa(join(bin, program), ["-D", "data", ...args], { ...user, cwd: dir, env: { HOME: dir }, extendEnv: false });

  const port = await freePort();
  const urlOf = (database) => `postgres://caretgate@127.0.0.1:${port}/${database}`;
  const start = () => run("pg_ctl", "start", "-l", "log", "-o", `-p ${port} -h 127.0.0.1 -k ${dir} -c fsync=off`);
  const stop = () => run("pg_ctl", "stop", "-m", "immediate");
  await run("initdb", "-U", "caretgate", "-A", "trust", "-E", "UTF8", "--no-sync");
  await start();
  const remove = async () => {
    await stop();
    rmSync(dir, { recursive: true });
  };

  let count = 0;
  async function newDatabase() {
    const name = `test_${++count}`;
    const client = new pg.Client(urlOf("postgres"));
    await client.connect();
    await client.query(`create database ${name}`);
    await client.end();
    return urlOf(name);
  }
  const log = () => readFileSync(join(dir, "log"), "utf8");
  return { bin, start, stop, remove, newDatabase, log };
}
