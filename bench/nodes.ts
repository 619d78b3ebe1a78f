// Two nodes on PostgreSQL against one, with clients that all write to the same few chains of responses.
import { startPostgres } from "../test/cluster/postgres.ts";
import { inParallel, median, times } from "./measure.ts";
import { type Server, startGateway } from "./processes.ts";
import type { Row } from "./report.ts";
import { post, type Upstream } from "./storage.ts";

const CLIENTS = 32;
const CHAINS = 8;
const REQUESTS = 256;

export async function* nodes({ route, model }: Upstream): AsyncIterable<Row> {
  const postgres = await startPostgres();
  await using _ = { [Symbol.asyncDispose]: postgres.remove };
  const flags = ["--database-url", await postgres.newDatabase()];
  await using first = await startGateway(route, model, { flags });
  await using second = await startGateway(route, model, { flags });
  const ask = (node: Server, tag: string, previous_response_id?: string): Promise<{ id: string }> =>
    post(node, "/v1/responses", { input: JSON.stringify({ tag }), previous_response_id });

  async function rate(used: readonly Server[]): Promise<number> {
    const roots = await Promise.all(times(CHAINS, () => ask(first, crypto.randomUUID())));
    const started = performance.now();
    await inParallel(CLIENTS, times(REQUESTS, Number), (n) =>
      ask(used[Math.floor(n / CHAINS) % used.length] as Server, `t${n}`, roots[n % CHAINS]?.id),
    );
    return (1000 * REQUESTS) / (performance.now() - started);
  }

  const [one, two]: [number[], number[]] = [[], []];
  for (let turn = 0; turn < 4; turn++) await rate([first, second]);
  for (let turn = 0; turn < 5; turn++) {
    one.push(await rate([turn % 2 ? first : second]));
    two.push(await rate([first, second]));
  }
  const [floor, value] = [median(one), median(two)];
  const work = "Two PostgreSQL nodes against one, with 32 clients on 8 chains";
  yield { work, unit: "a second", cells: [{ floor, value, score: value / floor }], target: { atLeast: 1 } };
}
