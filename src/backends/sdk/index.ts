import type { ModelListItem } from "@cursor/sdk";
import type { Backend, Model } from "../../core/backend.ts";
import { CaretgateError } from "../../core/error.ts";
import { withAuto } from "../cursor/catalog.ts";
import { cursorError } from "../cursor/errors.ts";
import { readFailure } from "./failure.ts";
import { SdkRun } from "./run.ts";
import { Runtime } from "./runtime.ts";
import { Scratch } from "./scratch.ts";

interface SdkBackendOptions {
  readonly apiKey: string;
  readonly dataDir: string;
  readonly http1: boolean;
}

// The SDK's set-up requests take no signal and have no deadline, so we can only stop waiting for them.
const WARM_UP_MS = 3000;
const CLOSE_MS = 2000;
const CATALOG_MS = 30_000;

/** The SDK reads `CURSOR_BACKEND_URL` once, when this first imports it. */
export async function createSdkBackend({ apiKey, dataDir, http1 }: SdkBackendOptions): Promise<Backend> {
  const { Cursor } = await import("@cursor/sdk");
  Cursor.configure({ local: { useHttp1ForAgent: http1 } });
  const runtime = new Runtime(apiKey, await Scratch.create(dataDir));
  await within(WARM_UP_MS, (await runtime.platform()).warm);
  runtime.restoreTls();
  const runs = new Set<SdkRun>();

  return {
    name: "sdk",

    async models() {
      const items = await within(CATALOG_MS, Cursor.models.list({ apiKey })).catch((error: unknown) => {
        throw cursorError(readFailure(error), apiKey);
      });
      if (!items?.length) throw new CaretgateError("unavailable", "Cursor did not send its list of models.");
      return withAuto(items.map(toModel));
    },

    start(request) {
      const run = new SdkRun(runtime, request);
      runs.add(run);
      void run.released.then(() => runs.delete(run));
      return run;
    },

    async close() {
      for (const run of runs) run.cancel();
      const released = Promise.all(Array.from(runs, (run) => run.released));
      await within(
        CLOSE_MS,
        released.then(() => runtime.close()),
      );
      await runtime.scratch.remove();
    },
  };
}

function toModel({ id, displayName, aliases, parameters }: ModelListItem): Model {
  return {
    id,
    displayName: displayName || id,
    aliases: aliases ?? [],
    parameters: (parameters ?? []).map(({ id, values }) => ({ id, values: values.map(({ value }) => value) })),
  };
}

/** Gives nothing if the work takes longer. */
async function within<T>(ms: number, work: Promise<T>): Promise<T | undefined> {
  const late = Promise.withResolvers<undefined>();
  const timer = setTimeout(() => late.resolve(undefined), ms);
  return Promise.race([work, late.promise]).finally(() => clearTimeout(timer));
}
