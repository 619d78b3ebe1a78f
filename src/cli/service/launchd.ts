import { posix } from "node:path";
import { type Definition, type Job, xmlText } from "./definition.ts";

/** A launch agent of macOS. One in the user's own folder is loaded at each login, so it needs no registering. */
export function launchd(label: string, home: string, uid: number): Definition {
  const file = posix.join(home, "Library/LaunchAgents", `${label}.plist`);
  const target = `gui/${uid}/${label}`;
  return {
    file,
    unit: (job) => plist(label, home, job),
    register: [{ command: ["launchctl", "enable", target] }],
    start: [
      { command: ["launchctl", "bootstrap", `gui/${uid}`, file], mayFail: true },
      { command: ["launchctl", "kickstart", target] },
    ],
    stop: [{ command: ["launchctl", "bootout", target], mayFail: true }],
    unregister: [],
  };
}

function plist(label: string, home: string, { command, flags, env, log }: Job): string {
  const string = (text: string): string => `<string>${xmlText(text)}</string>`;
  const args = [...command, "serve", "--mode", "service", ...flags].map(string);
  const variables = Object.entries(env).map(([name, value]) => `<key>${name}</key>${string(value)}`);
  return `<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
<dict>
  <key>Label</key>${string(label)}
  <key>ProgramArguments</key>
  <array>
    ${args.join("\n    ")}
  </array>
  <key>EnvironmentVariables</key>
  <dict>
    ${variables.join("\n    ")}
  </dict>
  <key>WorkingDirectory</key>${string(home)}
  <key>StandardOutPath</key>${string(log)}
  <key>StandardErrorPath</key>${string(log)}
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <key>ProcessType</key><string>Interactive</string>
</dict>
</plist>
`;
}
