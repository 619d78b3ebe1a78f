import type { Compilable } from "kysely";
import type { Database } from "./tables.ts";

/** Runs a query with these arguments, in a transaction if it is given one. */
export type Prepared<Args, Row = unknown> = (args: Args, within?: Database) => Promise<Row[]>;

/** Stands for one of a query's arguments while it is compiled. */
class Slot {
  readonly name: string;

  constructor(name: string) {
    this.name = name;
  }
}

/**
 * Compiles a query once. Building one takes several times as long as running it, which counts on a request's path.
 * `build` is given stand-ins for the arguments, so it may only pass them on as values.
 */
export function prepare<Args extends object, Row>(
  db: Database,
  build: (args: Args) => Compilable<Row>,
): Prepared<Args, Row> {
  const query = build(new Proxy({} as Args, { get: (_, name: string) => new Slot(name) })).compile();
  return async (args, within = db) => {
    const parameters = query.parameters.map((value) =>
      value instanceof Slot ? args[value.name as keyof Args] : value,
    );
    return (await within.executeQuery<Row>({ ...query, parameters })).rows;
  };
}
