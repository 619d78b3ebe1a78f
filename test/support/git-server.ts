// A real Git server on loopback: `git http-backend`, behind a check of the password.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { tree } from "./tree.ts";

/** It has characters that mean something in a URL, and to a shell. */
export const PASSWORD = "s3cret/t0ken$(id)@%";

const ENV = { PATH: process.env.PATH, GIT_CONFIG_NOSYSTEM: "1" };
const IDENTITY = ["-c", "user.name=Test", "-c", "user.email=test@example.com"];

export function git(cwd, ...args) {
  return execFileSync("git", [...IDENTITY, ...args], { cwd, env: ENV, encoding: "utf8", stdio: "pipe" }).trim();
}

/** Commits files to the working copy in `dir`, and gives the commit. */
export function commit(dir, files = {}, message = "Change") {
  git(tree(files, dir), "add", "--all");
  git(dir, "commit", "--allow-empty", "-m", message);
  return git(dir, "rev-parse", "HEAD");
}

export async function startGitServer() {
  const root = tree({});
  const accepted = `Basic ${Buffer.from(`bot:${PASSWORD}`).toString("base64")}`;
  /** A test can answer requests in its place, by returning true. */
  const hooks = { intercept: async (_request, _response) => false };
  const server = createServer(async (request, response) => {
    if (await hooks.intercept(request, response)) return;
    if (request.headers.authorization !== accepted) {
      response.writeHead(401, { "www-authenticate": 'Basic realm="git"' }).end();
      return;
    }
    const { pathname, search } = new URL(request.url, "http://host");
    const env = {
      ...ENV,
      GIT_PROJECT_ROOT: root,
      GIT_HTTP_EXPORT_ALL: "1",
      GIT_PROTOCOL: String(request.headers["git-protocol"] ?? ""),
      REMOTE_USER: "bot",
      REQUEST_METHOD: request.method,
      PATH_INFO: pathname,
      QUERY_STRING: search.slice(1),
      CONTENT_TYPE: request.headers["content-type"],
      HTTP_CONTENT_ENCODING: request.headers["content-encoding"],
    };
    const backend = spawn("git", ["http-backend"], { env, stdio: ["pipe", "pipe", "ignore"] });
    request.pipe(backend.stdin.on("error", () => {}));
    const answer = await buffer(backend.stdout);
    const end = answer.indexOf("\r\n\r\n");
    const lines = answer.toString("latin1", 0, end).split("\r\n");
    const { Status = "200", ...headers } = Object.fromEntries(lines.map((line) => line.split(": ")));
    response.writeHead(Number.parseInt(Status, 10), headers).end(answer.subarray(end + 4));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const host = `127.0.0.1:${(server.address() as AddressInfo).port}`;
  let count = 0;

  return {
    host,
    hooks,
    /** A new repository with these files on `main`. `source` is a working copy, whose branches `publish` pushes. */
    repository(files = {}, ...initFlags) {
      const name = `repo-${++count}.git`;
      const [bare, source] = [join(root, name), tree({})];
      git(root, "init", "--bare", "-b", "main", ...initFlags, name);
      git(source, "init", "-b", "main", ...initFlags);
      const start = commit(source, { "README.md": "Hello\n", ...files }, "Start");
      const publish = (...refspecs) => git(source, "push", "--force", bare, ...refspecs);
      publish("main");
      return {
        bare,
        source,
        start,
        publish,
        url: `http://bot:${encodeURIComponent(PASSWORD)}@${host}/${name}`,
        plainUrl: `http://${host}/${name}`,
        refs: () => git(bare, "for-each-ref", "--format=%(refname)").split("\n"),
      };
    },
    close() {
      server.closeAllConnections();
      server.close();
    },
  };
}
