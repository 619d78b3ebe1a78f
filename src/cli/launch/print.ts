import { type GatewayKey, keyExpansion } from "../../app/gateway-key.ts";
import { shellLine } from "../../app/shell-line.ts";
import type { Client, Target } from "./client.ts";
import { variables, withheld } from "./environment.ts";

/** What `launch` would do, as lines for a POSIX shell. They fetch the key when they are run, and do not hold it. */
export function pasteable(
  client: Client,
  target: Target,
  { key, folder, args }: { key: GatewayKey; folder: string; args: readonly string[] },
): string {
  const setup = client.setup(target, folder);
  const unset = withheld(client);
  const files = Object.entries(setup.files).map(
    ([path, json]) => `cat > ${shellLine(path)} <<'JSON'\n${JSON.stringify(json, null, 2)}\nJSON`,
  );
  const inSubshell = [
    ...(unset.length > 0 ? [shellLine("unset", ...unset)] : []),
    ...Object.entries(variables(setup, target)).map(([name, value]) => `export ${name}=${shellLine(value)}`),
    `export ${client.keyVariable}="${keyExpansion(key)}"`,
    [client.command, ...setup.args, ...args]
      .map((word) => (word.startsWith("-") ? `\\\n    ${shellLine(word)}` : shellLine(word)))
      .join(" "),
  ];
  return [
    ...(files.length > 0 ? [shellLine("mkdir", "-p", folder), ...files] : []),
    "(",
    ...inSubshell.map((line) => `  ${line}`),
    ")",
  ].join("\n");
}
