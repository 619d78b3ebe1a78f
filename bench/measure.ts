import type { Subject } from "./chat.ts";
import type { Cell } from "./report.ts";

export interface Figure {
  /** The median of the samples. */
  readonly value: number;
  /** The server's mean CPU time for a sample, in milliseconds. */
  readonly cpuMs: number;
}

export interface Plan {
  /** How often each subject has its turn, before and after the measuring begins. */
  readonly warmUps: number;
  readonly turns: number;
  /** Samples in a turn. They follow at once, so that work which a server puts off is paid for by the next. */
  readonly samples: number;
}

/** Takes one sample. */
export type Work = () => Promise<number>;

/** Lets the subjects take turns, so that whatever else slows the machine slows them alike. */
export async function interleave(
  subjects: readonly Subject[],
  { warmUps, turns, samples }: Plan,
  prepare: (subject: Subject, index: number) => Work | Promise<Work>,
): Promise<Figure[]> {
  const tallies = subjects.map((subject, index) => ({ subject, index, values: [] as number[], cpuMs: 0 }));
  for (let turn = -warmUps; turn < turns; turn++) {
    for (const tally of turn % 2 === 0 ? tallies : tallies.toReversed()) {
      const { subject, index } = tally;
      const work = await prepare(subject, index);
      const before = await subject.server.ask("cpu");
      const values: number[] = [];
      while (values.length < samples) values.push(await work());
      const cpuMs = (await subject.server.ask("cpu")) - before;
      if (turn < 0) continue;
      tally.values.push(...values);
      tally.cpuMs += cpuMs;
    }
  }
  return tallies.map(({ values, cpuMs }) => ({ value: median(values), cpuMs: cpuMs / values.length }));
}

/** Samples the floor and the gateway in turn. Gives a function that compares their medians in one field. */
export async function alternate<Field extends string>(
  turns: number,
  ofFloor: () => Promise<Record<Field, number>>,
  ofGateway: () => Promise<Record<Field, number>>,
): Promise<(field: Field) => Cell> {
  const pairs: Record<"floor" | "gateway", Record<Field, number>>[] = [];
  while (pairs.length < turns) pairs.push({ floor: await ofFloor(), gateway: await ofGateway() });
  return (field) => {
    const floor = median(pairs.map((pair) => pair.floor[field]));
    const value = median(pairs.map((pair) => pair.gateway[field]));
    return { floor, value, score: value / floor };
  };
}

export function median(values: readonly number[]): number {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)] ?? Number.NaN;
}

export function times<T>(count: number, make: (index: number) => T): T[] {
  return Array.from({ length: count }, (_, index) => make(index));
}

/** Does the work for every item, `width` at a time. */
export async function inParallel<T>(width: number, items: readonly T[], work: (item: T) => unknown): Promise<void> {
  const queue = items.values();
  await Promise.all(
    times(width, async () => {
      for (const item of queue) await work(item);
    }),
  );
}
