/** The part of the gateway's environment that holds no secret, for the processes that act for an agent. */

const EVERYWHERE = [
  /^(PATH|SHELL|USER|LOGNAME|TERM|TMPDIR|TZ|LANG|LANGUAGE|LC_[A-Z]+)$/,
  /^(NODE_EXTRA_CA_CERTS|NODE_USE_(SYSTEM_CA|ENV_PROXY)|SSL_CERT_(FILE|DIR))$/,
  /^NO_PROXY$/i,
];
/** Without these, Windows finds no programs and PowerShell does not start. */
const ON_WINDOWS = [
  /^(PATHEXT|COMSPEC|SYSTEMROOT|SYSTEMDRIVE|WINDIR|PSMODULEPATH|TEMP|TMP|OS|USERNAME|USERDOMAIN|COMPUTERNAME)$/,
  /^((LOCAL)?APPDATA|PROGRAMDATA|ALLUSERSPROFILE|(COMMON)?PROGRAM(FILES|FILES\(X86\)|W6432))$/,
  /^(NUMBER_OF_PROCESSORS|PROCESSOR_ARCHITECTURE)$/,
];

export function inheritedVariables(env = process.env, platform = process.platform): Record<string, string> {
  const isInherited = (name: string): boolean =>
    platform === "win32"
      ? [...EVERYWHERE, ...ON_WINDOWS].some((names) => names.test(name.toUpperCase()))
      : EVERYWHERE.some((names) => names.test(name));
  return Object.fromEntries(
    Object.entries(env).flatMap(([name, value]) => (value !== undefined && isInherited(name) ? [[name, value]] : [])),
  );
}
