import { type GatewayKey, keyExpansion } from "../../app/gateway-key.ts";
import { POSIX, POWERSHELL, type Shell } from "../../app/shell-line.ts";
import type { Client, Target } from "./client.ts";
import { variables, withheld } from "./environment.ts";

/** What a shell is to do. The values of `env` are spelled for that shell, and those of `files` are JSON. */
interface Script {
  readonly folder: string;
  readonly files: readonly (readonly [path: string, json: string])[];
  readonly unset: readonly string[];
  readonly env: readonly (readonly [name: string, value: string])[];
  readonly command: readonly string[];
}

/** What `launch` would do, as lines for a shell. They fetch the key when they are run, and do not hold it. */
export function pasteable(
  client: Client,
  target: Target,
  { key, folder, args, shell }: { key: GatewayKey; folder: string; args: readonly string[]; shell: Shell },
): string {
  const setup = client.setup(target, folder);
  const env = Object.entries(variables(setup.env, target.url));
  const script: Script = {
    folder,
    files: Object.entries(setup.files).map(([path, json]) => [path, JSON.stringify(json, null, 2)]),
    unset: withheld(client, key),
    env: [
      ...env.map(([name, value]) => [name, shell.quote(value)] as const),
      [client.keyVariable, `"${keyExpansion(key, shell)}"`],
    ],
    command: [client.command, ...setup.args, ...args],
  };
  return (shell === POWERSHELL ? forPowerShell(script) : forPosix(script)).join("\n");
}

/** A subshell keeps the variables from outlasting the client. */
function forPosix({ folder, files, unset, env, command }: Script): string[] {
  const { line, quote } = POSIX;
  return [
    ...(files.length > 0 ? [line("mkdir", "-p", folder)] : []),
    ...files.map(([path, json]) => `cat > ${quote(path)} <<'JSON'\n${json}\nJSON`),
    "(",
    ...(unset.length > 0 ? [`  ${line("unset", ...unset)}`] : []),
    ...env.map(([name, value]) => `  export ${name}=${value}`),
    `  ${command.map((word) => (word.startsWith("-") ? `\\\n    ${quote(word)}` : quote(word))).join(" ")}`,
    ")",
  ];
}

/** PowerShell has no subshell, so the variables are put back by hand. */
function forPowerShell({ folder, files, unset, env, command }: Script): string[] {
  const { line, quote } = POWERSHELL;
  return [
    ...(files.length > 0 ? [`$null = [IO.Directory]::CreateDirectory(${quote(folder)})`] : []),
    ...files.map(([path, json]) => `[IO.File]::WriteAllText(${quote(path)}, @'\n${json}\n'@)`),
    "& {",
    `  $saved = @{}; ${[...unset, ...env.map(([name]) => name)].map(quote).join(", ")} |`,
    "    ForEach-Object { $saved[$_] = [Environment]::GetEnvironmentVariable($_) }",
    "  try {",
    ...unset.map((name) => `    ${line("Remove-Item", "-LiteralPath", `env:${name}`)}`),
    ...env.map(([name, value]) => `    $env:${name} = ${value}`),
    `    ${line(...command)}`,
    "  } finally {",
    '    $saved.Keys | ForEach-Object { Set-Item -LiteralPath "env:$_" -Value $saved[$_] }',
    "  }",
    "}",
  ];
}
