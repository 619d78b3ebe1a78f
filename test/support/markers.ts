// What tests put outside a sandbox's bounds, or leave running, to see what becomes of it.
import { spawnSync } from "node:child_process";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { onTestFinished } from "vitest";

/** A server on loopback that answers MARKER, or redirects the given paths, until the test ends. */
export async function markerServer(redirects = {}) {
  const requests = [];
  const server = createServer(({ url, headers }, response) => {
    requests.push({ url, host: headers.host });
    (redirects[url] ? response.writeHead(302, { location: redirects[url] }) : response).end("MARKER");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const { port } = server.address();
  return { requests, port, host: `127.0.0.1:${port}`, url: `http://127.0.0.1:${port}/` };
}

/** A long command that no other process has. */
export const sleeper = () => `sleep 120.${randomInt(2 ** 40)}`;

/** How many processes have exactly this command line. */
export const runningWith = (command) =>
  spawnSync("ps", ["-A", "-o", "args="], { encoding: "utf8" })
    .stdout.split("\n")
    .filter((line) => line === command).length;
