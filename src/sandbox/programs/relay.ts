/**
 * `relay ADDRESS TICKET` stands in for a command that a supervisor runs: it has the command's output and exit status,
 * and ending it ends the command.
 */
import { once } from "node:events";
import { connect } from "node:net";

const HEADER_BYTES = 3;
const [address = "", ticket = ""] = process.argv.slice(2);

async function relay(): Promise<number | undefined> {
  const socket = connect(address);
  socket.write(ticket);
  let pending = Buffer.alloc(0);
  for await (const chunk of socket) {
    pending = Buffer.concat([pending, chunk]);
    while (pending.length >= HEADER_BYTES) {
      const end = HEADER_BYTES + pending.readUInt16BE(1);
      if (pending.length < end) break;
      const [kind, body] = [pending[0], pending.subarray(HEADER_BYTES, end)];
      pending = pending.subarray(end);
      if (kind === 0) return Number(body.toString());
      const output = kind === 1 ? process.stdout : process.stderr;
      if (!output.write(body)) await once(output, "drain");
    }
  }
  return undefined;
}

const status = await relay().catch(() => undefined);
if (status === undefined) console.error("The session's shell has ended. The next command starts a new one.");
process.exitCode = status ?? 1;
