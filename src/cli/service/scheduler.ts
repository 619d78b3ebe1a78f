import { win32 } from "node:path";
import { type Definition, type Job, xmlText } from "./definition.ts";

/**
 * A task of Windows' Task Scheduler, for `user` in the form `DOMAIN\name`. It is given as XML, since a logon task made
 * by flags is for every user, and needs an administrator. The task only starts the gateway, so it has nothing to stop.
 */
export function scheduler(name: string, dataDir: string, user: string): Definition {
  const file = win32.join(dataDir, "service.xml");
  return {
    file,
    encoding: "utf16le",
    unit: (job) => task(xmlText(user), job),
    register: [{ command: ["schtasks", "/Create", "/TN", name, "/XML", file, "/F"] }],
    start: [{ command: ["schtasks", "/Run", "/TN", name] }],
    stop: [],
    unregister: [{ command: ["schtasks", "/Delete", "/TN", name, "/F"], mayFail: true }],
  };
}

/** By default a task runs at a low priority, only on mains power, and for three days at most. */
function task(user: string, { command: [node, bin], flags }: Job): string {
  return `<?xml version="1.0" encoding="UTF-16"?>
<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <RegistrationInfo><Description>Starts Caretgate at login.</Description></RegistrationInfo>
  <Triggers><LogonTrigger><UserId>${user}</UserId></LogonTrigger></Triggers>
  <Principals>
    <Principal id="User">
      <UserId>${user}</UserId>
      <LogonType>InteractiveToken</LogonType>
      <RunLevel>LeastPrivilege</RunLevel>
    </Principal>
  </Principals>
  <Settings>
    <MultipleInstancesPolicy>Parallel</MultipleInstancesPolicy>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <ExecutionTimeLimit>PT0S</ExecutionTimeLimit>
    <Priority>5</Priority>
  </Settings>
  <Actions Context="User">
    <Exec>
      <Command>${xmlText(quoted(node))}</Command>
      <Arguments>${xmlText([bin, "start", "--scheduled", ...flags].map(quoted).join(" "))}</Arguments>
    </Exec>
  </Actions>
</Task>
`;
}

/** As Windows' C library splits a command line: backslashes are doubled only before a quotation mark. */
function quoted(word: string): string {
  return /[\s"]/.test(word) ? `"${word.replace(/(\\*)"/g, '$1$1\\"').replace(/\\+$/, "$&$&")}"` : word;
}
