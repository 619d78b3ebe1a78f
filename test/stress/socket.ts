import assert from "node:assert/strict";
import { on, once } from "node:events";
import { WebSocket } from "ws";
import { DIALECTS } from "../support/dialects.ts";
import { API_KEY } from "./rig.ts";

const responses = DIALECTS.find(({ name }) => name === "responses");

/** One chat in the WebSocket mode of Responses. As Codex does, it sends only what is new, and everything after a failure. */
export class SocketMode {
  name = "websocket";
  #socket;
  #messages;
  /** The last response, and the length of the history that it answered. */
  #last;

  async ask(rig, history, { signal, ...options }) {
    const last = this.#last?.length < history.length ? this.#last : undefined;
    const close = () => this.close();
    signal.addEventListener("abort", close);
    try {
      signal.throwIfAborted();
      if (!this.#socket) await this.#connect(rig);
      const body = responses.body(last ? history.slice(last.length + 1) : history, options);
      const event = { type: "response.create", model: "sim-plain", previous_response_id: last?.id, ...body };
      this.#last = undefined;
      this.#socket.send(JSON.stringify(event));
      const response = await this.#read();
      this.#last = { id: response.id, length: history.length };
      return { role: "assistant", ...responses.read(response) };
    } finally {
      signal.removeEventListener("abort", close);
    }
  }

  close() {
    this.#socket?.terminate();
    this.#socket = this.#last = undefined;
  }

  async #connect({ url }) {
    this.#socket = new WebSocket(`${url}/v1/responses`, { headers: { authorization: `Bearer ${API_KEY}` } });
    this.#messages = on(this.#socket, "message", { close: ["close"] });
    await once(this.#socket, "open");
  }

  async #read() {
    let text = "";
    for (const messages = this.#messages; ; ) {
      const { done, value } = await messages.next();
      if (done) throw new Error("The connection closed in the middle of a response.");
      const { type, delta, response, error = response?.error } = JSON.parse(value[0]);
      if (error) throw Object.assign(new Error(error.message), { error });
      if (type === "response.output_text.delta") text += delta;
      if (type !== "response.completed") continue;
      assert.equal(text, responses.read(response).text);
      return response;
    }
  }
}
