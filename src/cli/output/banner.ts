import { styleText } from "node:util";
import { keyExpansion } from "../../app/gateway-key.ts";
import { SETTINGS, type Settings } from "../../app/settings/table.ts";
import { shellLine } from "../../app/shell-line.ts";
import type { RunningGateway } from "../../app/wiring.ts";

const SAMPLE_REQUEST = { model: "auto", messages: [{ role: "user", content: "Say hello." }] };

/** Says how to reach the gateway. Start-up output ends up in logs, so it tells where the key is and never shows it. */
export function banner({ url, key }: RunningGateway, { demo, dataDir }: Settings): string {
  const dataDirFlag = dataDir === SETTINGS.dataDir.initial ? [] : ["--data-dir", dataDir];
  const keySource = key.file
    ? `kept in ${key.file}, and printed by: ${shellLine("caretgate", "key", ...dataDirFlag)}`
    : "the value of CARETGATE_API_KEY";

  return `${styleText("bold", `Caretgate is serving ${demo ? "a simulated model (no account, no network)" : "your Cursor account"}.`)}

  Base URL  ${styleText("cyan", `${url}/v1`)}
  API key   ${keySource}

Try it in another terminal${key.file ? "" : " that has CARETGATE_API_KEY set"}:

  ${shellLine("curl", `${url}/v1/chat/completions`)} \\
    -H "Authorization: Bearer ${keyExpansion(key)}" \\
    -H 'Content-Type: application/json' \\
    ${shellLine("-d", JSON.stringify(SAMPLE_REQUEST))}

Press Ctrl-C to stop.`;
}
