import { posix } from "node:path";
import type { Definition, Job, Step } from "./definition.ts";

/** A unit of the user's own systemd. */
export function systemd(name: string, configHome: string): Definition {
  const service = `${name}.service`;
  const systemctl = (...args: string[]): Step => ({ command: ["systemctl", "--user", ...args] });
  return {
    file: posix.join(configHome, "systemd/user", service),
    unit,
    register: [systemctl("daemon-reload"), systemctl("enable", service)],
    start: [systemctl("start", service)],
    stop: [{ ...systemctl("stop", service), mayFail: true }],
    unregister: [{ ...systemctl("disable", service), mayFail: true }],
  };
}

function unit({ command: [node, bin], flags, env, log }: Job): string {
  // Variables are expanded in the arguments only.
  const args = [bin, "serve", "--mode", "service", ...flags].map((word) => word.replaceAll("$", "$$$$"));
  return `[Unit]
Description=Caretgate

[Service]
ExecStart=${[node, ...args].map(quoted).join(" ")}
${Object.entries(env)
  .map(([name, value]) => `Environment=${quoted(`${name}=${value}`)}\n`)
  .join("")}StandardOutput=append:${withoutSpecifiers(log)}
StandardError=inherit
Restart=on-failure
RestartSec=10
# SIGTERM goes to the gateway alone, which ends its own workers.
KillMode=mixed

[Install]
WantedBy=default.target
`;
}

function quoted(word: string): string {
  return withoutSpecifiers(/^[\w$%=:,./@-]+$/.test(word) ? word : `"${word.replace(/["\\]/g, "\\$&")}"`);
}

function withoutSpecifiers(text: string): string {
  return text.replaceAll("%", "%%");
}
