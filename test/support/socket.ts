import { on, once } from "node:events";
import { onTestFinished } from "vitest";
import { WebSocket } from "ws";
import { KEY } from "./gateway.ts";

const LAST = /^(error|response\.(completed|incomplete|failed|steer\.failed))$/;

/** A WebSocket to Responses, until the end of the test. Rejects if the upgrade is refused. */
export async function connect(origin: string, headers = {}) {
  const socket = new WebSocket(`${origin}/v1/responses`, { headers: { authorization: `Bearer ${KEY}`, ...headers } });
  const messages = on(socket, "message");
  const closed = new Promise((resolve) => socket.once("close", resolve));
  await once(socket, "open");
  onTestFinished(() => socket.terminate());

  const next = async () => JSON.parse((await messages.next()).value[0]);
  const send = (body) => socket.send(JSON.stringify({ type: "response.create", model: "auto", store: false, ...body }));
  /** The events up to the end of a response, or to an error. */
  const read = async () => {
    const events = [await next()];
    while (!LAST.test(events.at(-1).type)) events.push(await next());
    return events;
  };
  /** Gives the finished response, or else the last event. */
  const ask = async (body) => {
    send(body);
    const last = (await read()).at(-1);
    return last.response ?? last;
  };
  return { socket, closed, next, send, read, ask };
}
