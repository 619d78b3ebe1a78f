// The half of a floor that faces the client: just enough of Chat Completions to forward deltas and park calls.
import { createServer, type ServerResponse } from "node:http";

type Tool = { name: string; description: string; parameters: Record<string, never> };
type Body = { messages: { content: string; tool_call_id?: string }[]; tools?: { function: Tool }[] };
/** `key` is the first message, by which a follow-up finds its conversation. */
export type Start = { key: string; system: string; text: string; tools: Tool[] };

const parked = new Map<string, (response: ServerResponse, result: string) => void>();

export class Client {
  response!: ServerResponse;
  #calls = 0;
  send = (delta: object): unknown => this.response.write(`data: ${JSON.stringify({ choices: [{ delta }] })}\n\n`);
  end = (): unknown => this.response.end("data: [DONE]\n\n");

  /** The benchmark's calls say how many their step has, so the floor need not work that out. */
  park(id: string, name: string, args: Record<string, unknown>, answer: (result: string) => void): void {
    parked.set(id, (response, result) => {
      [this.response, this.#calls] = [response, 0];
      parked.delete(id);
      answer(result);
    });
    this.send({ tool_calls: [{ id, function: { name, arguments: JSON.stringify(args) } }] });
    if (++this.#calls === args.of) this.end();
  }
}

export function relay(run: (start: Start, client: Client) => unknown): void {
  function serve({ messages, tools = [] }: Body, response: ServerResponse): void {
    const results = messages.slice(messages.findLastIndex((message) => !message.tool_call_id) + 1);
    for (const { tool_call_id = "", content } of results) parked.get(tool_call_id)?.(response, content);
    if (results.length > 0) return;
    const [system = "", key = "", text = ""] = [0, 1, -1].map((index) => messages.at(index)?.content);
    run({ key, system, text, tools: tools.map((tool) => tool.function) }, Object.assign(new Client(), { response }));
  }

  const server = createServer({ keepAliveTimeout: 0 }, (request, response) => {
    const chunks: Buffer[] = [];
    request.on("data", (chunk) => chunks.push(chunk));
    request.on("end", () => serve(JSON.parse(Buffer.concat(chunks).toString()), response));
  }).listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${(server.address() as { port: number }).port}/v1`));
}
