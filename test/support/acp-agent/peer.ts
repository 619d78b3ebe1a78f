import { appendFileSync } from "node:fs";
import { createInterface } from "node:readline";

/** See `Quirks` in ../acp-agent.ts. */
export const quirks = JSON.parse(process.env.CURSOR_SCRIPTED_QUIRKS ?? "{}");

export function note(entry) {
  if (quirks.log) appendFileSync(quirks.log, `${JSON.stringify({ pid: process.pid, ...entry })}\n`);
}

/** One end of JSON-RPC, a message a line. As in Cursor, request ids start at 0. */
export function peer(input, output, handlers = {}) {
  const pending = new Map();
  let ids = 0;
  const send = (message) => output.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  createInterface({ input }).on("line", async (line) => {
    const { id, method, params, result, error } = JSON.parse(line);
    if (!method) return pending.get(id)?.(error ? { error } : result);
    try {
      if (!handlers[method]) throw { code: -32601, message: "Method not found" };
      const result = await handlers[method](params);
      if (id !== undefined) send({ id, result });
    } catch ({ code, message }) {
      if (id !== undefined) send({ id, error: { code: Number.isInteger(code) ? code : -32603, message } });
    }
  });
  return {
    notify: (method, params) => send({ method, params }),
    request(method, params, id = ids++) {
      send({ id, method, params });
      return new Promise((resolve) => pending.set(id, resolve));
    },
  };
}
