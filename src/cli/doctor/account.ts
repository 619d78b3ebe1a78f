import type { Settings } from "../../app/settings/table.ts";
import { storedApiKey } from "../../backends/sdk/login.ts";
import { commandLine } from "../../core/advice.ts";
import { CaretgateError } from "../../core/error.ts";
import { attempt, type Finding, failed, note, type Outcome, ok, skipped, upstreamFailure } from "./finding.ts";
import { type LiveOptions, runProbes } from "./probes/index.ts";
import { inTime, withScratch } from "./scratch.ts";

const NO_DEMO = failed(
  "need a real account",
  "The demo's model is a script, so probing it would say nothing about Cursor. Run --live without --demo.",
);

/** The credential, the backend and, with `live`, the probes. Listing models spends nothing. */
export async function checkAccount(settings: Settings, live: LiveOptions | undefined): Promise<Finding[]> {
  const found = await attempt("cannot be used", "", () => findCredential(settings));
  const unprobed = settings.demo ? NO_DEMO : skipped("need the backend");
  const findings = (credential: Outcome, backend: Outcome, probes?: Finding[]): Finding[] => [
    { check: "Credential", ...credential },
    { check: "Backend", ...backend },
    ...(live === undefined ? [] : (probes ?? [{ check: "Live probes", ...unprobed }])),
  ];
  if (found.result === "FAILED") return findings(found, skipped("needs a credential"));

  const route = routeOf(settings);
  try {
    return await withScratch(settings, async (scratch) => {
      const { length } = await inTime(scratch.upstream.catalog.list());
      const probes = live && !settings.demo ? await runProbes(scratch, live) : undefined;
      return findings(found, ok(`${route}: ${length} models`), probes);
    });
  } catch (caught) {
    return CaretgateError.from(caught).code === "unauthenticated"
      ? findings(upstreamFailure(`${found.summary}: refused`, caught), skipped(`${route}: needs a credential`))
      : findings(note(`${found.summary}: not verified`), upstreamFailure(`${route}: lists no models`, caught));
  }
}

/** Puts a stored key in the environment, where a backend on a scratch folder finds it. */
export async function findCredential({ demo, backend, dataDir }: Settings): Promise<Outcome> {
  if (demo) return note("none is used in the demo");
  if (process.env.CURSOR_API_KEY?.trim()) return ok("CURSOR_API_KEY");
  if (backend === "acp") return ok("the sign-in of Cursor's CLI");
  const stored = await storedApiKey(dataDir);
  if (!stored) {
    return failed(
      "none",
      `Run "${commandLine("login")}", or set CURSOR_API_KEY to a key from https://cursor.com/dashboard. The account needs a paid plan.`,
    );
  }
  process.env.CURSOR_API_KEY = stored;
  return ok("stored by caretgate login");
}

/** Says so if what answers is not Cursor's own address, so that a pasted table cannot be taken for more than it is. */
function routeOf({ backend, http1, demo }: Settings): string {
  const place = demo ? "on the simulator" : process.env.CURSOR_BACKEND_URL && "at CURSOR_BACKEND_URL";
  return [backend, http1 && "over HTTP/1.1", place].filter(Boolean).join(" ");
}
