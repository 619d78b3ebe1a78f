import { mkdtempSync, rmSync } from "node:fs";
import { constants, tmpdir } from "node:os";
import { join } from "node:path";
import type { Settings } from "../../app/settings/table.ts";
import { openUpstream } from "../../app/upstream.ts";
import { storedApiKey } from "../../backends/sdk/login.ts";
import { withTimeout } from "../../core/async/timeout.ts";
import { CaretgateError } from "../../core/error.ts";
import { systemFailure } from "../../core/failure.ts";
import { attempt, type Finding, failed, note, type Outcome, ok, skipped, upstreamFailure } from "./finding.ts";
import { runProbes } from "./probes.ts";
import { Subject } from "./subject.ts";

type Upstream = Pick<Awaited<ReturnType<typeof openUpstream>>, "backend" | "catalog" | "close">;

const REACH_MS = 45_000;
const CLOSE_MS = 5000;
const NO_DEMO = failed(
  "need a real account",
  "The demo's model is a script, so probing it would say nothing about Cursor. Run --live without --demo.",
);

/** The credential, the backend and, with `liveModel`, the probes. Listing models spends nothing. */
export async function checkAccount(settings: Settings, liveModel: string | undefined): Promise<Finding[]> {
  const found = await attempt("cannot be used", "", () => findCredential(settings));
  const unprobed = settings.demo ? NO_DEMO : skipped("need the backend");
  const findings = (credential: Outcome, backend: Outcome, probes?: Finding[]): Finding[] => [
    { check: "Credential", ...credential },
    { check: "Backend", ...backend },
    ...(liveModel === undefined ? [] : (probes ?? [{ check: "Live probes", ...unprobed }])),
  ];
  if (found.result === "FAILED") return findings(found, skipped("needs a credential"));

  const route = routeOf(settings);
  try {
    return await withUpstream(settings, async (upstream, signal) => {
      const { length } = await inTime(upstream.catalog.list());
      const probes =
        liveModel === undefined || settings.demo ? undefined : await probe(upstream, liveModel, settings, signal);
      return findings(found, ok(`${route}: ${length} models`), probes);
    });
  } catch (caught) {
    return CaretgateError.from(caught).code === "unauthenticated"
      ? findings(upstreamFailure(`${found.summary}: refused`, caught), skipped(`${route}: needs a credential`))
      : findings(note(`${found.summary}: not verified`), upstreamFailure(`${route}: lists no models`, caught));
  }
}

async function findCredential({ demo, backend, dataDir }: Settings): Promise<Outcome> {
  if (demo) return note("none is used in the demo");
  if (process.env.CURSOR_API_KEY?.trim()) return ok("CURSOR_API_KEY");
  if (backend === "acp") return ok("the sign-in of Cursor's CLI");
  const stored = await storedApiKey(dataDir);
  if (!stored) {
    return failed(
      "none",
      'Run "caretgate login", or set CURSOR_API_KEY to a key from https://cursor.com/dashboard. The account needs a paid plan.',
    );
  }
  // The backend is opened on a scratch folder, where it would not find the key.
  process.env.CURSOR_API_KEY = stored;
  return ok("stored by caretgate login");
}

/** Says so if what answers is not Cursor's own address, so that a pasted table cannot be taken for more than it is. */
function routeOf({ backend, http1, demo }: Settings): string {
  const place = demo ? "on the simulator" : process.env.CURSOR_BACKEND_URL && "at CURSOR_BACKEND_URL";
  return [backend, http1 && "over HTTP/1.1", place].filter(Boolean).join(" ");
}

async function probe(
  { backend, catalog }: Upstream,
  model: string,
  settings: Settings,
  signal: AbortSignal,
): Promise<Finding[]> {
  let subject: Subject;
  try {
    const choice = await inTime(catalog.choose(model));
    subject = new Subject(backend, choice, catalog.windowOf(choice), settings.stallTimeout, signal);
  } catch (caught) {
    return [{ check: "Live probes", ...upstreamFailure("cannot use the model", caught) }];
  }
  return [{ check: "Model", ...ok(subject.choice.model.id) }, ...(await runProbes(subject))];
}

/** Opens the backend on a scratch folder, so that it neither depends on the data folder nor leaves anything there. */
async function withUpstream<T>(
  settings: Settings,
  work: (upstream: Upstream, signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const dataDir = scratchFolder();
  const opening = inTime(openUpstream({ ...settings, dataDir, databaseUrl: undefined }));
  const close = async (): Promise<void> => {
    // A failure to open is reported below, and one to close changes no finding.
    await withTimeout(
      CLOSE_MS,
      opening.then((upstream) => upstream.close()),
    ).catch(() => {});
    rmSync(dataDir, { recursive: true, force: true, maxRetries: 3 });
  };
  const stop = new AbortController();
  let interrupted: Promise<never> | undefined;
  const interrupt = (signal: NodeJS.Signals): void => {
    stop.abort();
    interrupted ??= close().then(() => process.exit(128 + constants.signals[signal]));
  };
  process.on("SIGINT", interrupt).on("SIGTERM", interrupt);
  try {
    return await work(await opening, stop.signal);
  } finally {
    await (interrupted ?? close());
    await interrupted;
    process.off("SIGINT", interrupt).off("SIGTERM", interrupt);
  }
}

function scratchFolder(): string {
  try {
    return mkdtempSync(join(tmpdir(), "caretgate-doctor-"));
  } catch (caught) {
    throw systemFailure(`make a folder in ${tmpdir()}`, caught);
  }
}

function inTime<T>(work: Promise<T>): Promise<T> {
  const late = new CaretgateError("timeout", `Cursor gave no answer in ${REACH_MS / 1000} s.`);
  return withTimeout<T>(REACH_MS, work, () => Promise.reject(late));
}
