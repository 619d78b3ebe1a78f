import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, afterEach, beforeAll } from "vitest";
import { loadSettings } from "../../src/app/settings/load.ts";
import { openUpstream, type Upstream } from "../../src/app/upstream.ts";
import { findCredential } from "../../src/cli/doctor/account.ts";
import type { ModelChoice, Run } from "../../src/core/backend.ts";
import { ACP_CAN, CAN_ALL, finish, user } from "../backends/rig.ts";

/** The backend that `caretgate serve` would use, with the user's settings and credential, on a scratch data folder. */
export function useAccount() {
  const settings = loadSettings({});
  if (settings.demo) throw new Error("The demo is switched on, and its model is a script. Switch it off.");
  const folder = mkdtempSync(join(tmpdir(), "caretgate-live-"));
  const opened: Upstream[] = [];
  const started: Run[] = [];

  const rig = {
    folder,
    can: { ...CAN_ALL, ...(settings.backend === "acp" && ACP_CAN) },
    upstream: undefined as Upstream,
    choice: undefined as ModelChoice,

    /** Opens another backend, as a restart would. */
    async create() {
      const dataDir = mkdtempSync(join(folder, "data-"));
      opened.push(await openUpstream({ ...settings, dataDir, databaseUrl: undefined }));
      return opened.at(-1);
    },

    start(text, { backend = rig.upstream.backend, ...request } = {}) {
      started.push(backend.start({ system: "", messages: [user(text)], tools: [], choice: rig.choice, ...request }));
      return started.at(-1);
    },

    /** Plays a whole run, and throws its error if it fails. */
    async play(text, request = {}, answer = undefined) {
      const played = await finish(rig.start(text, request), answer);
      if (played.ending.type === "failed") throw played.ending.error;
      return played;
    },
  };

  beforeAll(async () => {
    const credential = await findCredential(settings);
    if (credential.result === "FAILED") throw new Error(credential.remedy);
    rig.upstream = await rig.create();
    rig.choice = await rig.upstream.catalog.choose(process.env.CARETGATE_TEST_MODEL || "auto");
  });
  // A test that has failed must not go on spending.
  afterEach(() => {
    for (const run of started.splice(0)) run.cancel();
  });
  afterAll(async () => {
    for (const upstream of opened) await upstream.close();
    rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
  });
  return rig;
}
