// Says how to reach a gateway. Start-up output ends up in logs, so it tells where the key is and never shows it.
import { styleText } from "node:util";
import { type GatewayKey, keyExpansion } from "../../app/gateway-key.ts";
import type { GatewayRecord } from "../../app/running.ts";
import type { Settings } from "../../app/settings/table.ts";
import { POWERSHELL, SHELL, type Shell } from "../../app/shell-line.ts";
import type { RunningGateway } from "../../app/wiring.ts";
import { commandLine } from "../../core/advice.ts";

const SAMPLE_REQUEST = { model: "auto", messages: [{ role: "user", content: "Say hello." }] };

export function banner({ url, key }: RunningGateway, { demo }: Settings): string {
  return `${summary(url, key, demo, "")}

Try it in another terminal${key.file ? "" : " that has CARETGATE_API_KEY set"}:

  ${sampleRequest(url, key)}

Press Ctrl-C to stop.`;
}

export function backgroundBanner({ url, demo }: GatewayRecord, key: GatewayKey): string {
  return `${summary(url, key, demo, " in the background")}
  Log       ${commandLine("logs -f")}
  Stop      ${commandLine("stop")}`;
}

function summary(url: string, { file }: GatewayKey, demo: boolean, place: string): string {
  const subject = demo ? "a simulated model (no account, no network)" : "your Cursor account";
  return `${styleText("bold", `Caretgate is serving ${subject}${place}.`)}

  Base URL  ${styleText("cyan", `${url}/v1`)}
  API key   ${file ? `kept in ${file}, and printed by: ${commandLine("key")}` : "the value of CARETGATE_API_KEY"}
  Console   ${commandLine("console")}`;
}

/** Windows' own PowerShell takes `curl` for another command, and drops the quotes in JSON that it passes to a program. */
export function sampleRequest(url: string, key: GatewayKey, shell: Shell = SHELL): string {
  const address = shell.quote(`${url}/v1/chat/completions`);
  const bearer = `Bearer ${keyExpansion(key, shell)}`;
  const body = shell.quote(JSON.stringify(SAMPLE_REQUEST));
  const lines =
    shell === POWERSHELL
      ? [
          `(Invoke-RestMethod ${address} -Method Post`,
          `-Headers @{ Authorization = "${bearer}" }`,
          "-ContentType 'application/json'",
          `-Body ${body}).choices.message.content`,
        ]
      : [`curl ${address}`, `-H "Authorization: ${bearer}"`, "-H 'Content-Type: application/json'", `-d ${body}`];
  return lines.join(` ${shell.continuation}\n    `);
}
