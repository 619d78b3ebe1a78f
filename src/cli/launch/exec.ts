import { claude } from "./claude.ts";
import { variables, withheld } from "./environment.ts";
import { keyForProgram } from "./program-key.ts";
import { requireProgram, runProgram } from "./run.ts";
import { targetAt, type Whereabouts } from "./target.ts";
import { withGateway } from "./with-gateway.ts";

/** These would lead a library to its vendor, or make it send the gateway the vendor's credential. */
const CONFLICTS = new RegExp(
  `${claude.conflicts.source}|^(OPENAI_(ORG|PROJECT|ADMIN)\\w*|GOOGLE_(API_KEY|GENAI_USE_\\w+))$`,
  "i",
);

/** Runs any program with the variables that the vendors' libraries read. Resolves with its exit status. */
export async function execProgram(
  [command, ...args]: readonly [string, ...string[]],
  model: string,
  settings: Whereabouts,
): Promise<number> {
  await requireProgram(command);

  return withGateway(settings, async (url) => {
    const key = await keyForProgram({ url, isRunning: true }, settings);
    // A wrong key or model is told here, and not in the program's words.
    await targetAt(url, key, { model }, settings);
    const env = {
      OPENAI_BASE_URL: `${url}/v1`,
      OPENAI_API_BASE: `${url}/v1`,
      OPENAI_API_KEY: key.value,
      OPENAI_MODEL: model,
      ANTHROPIC_BASE_URL: url,
      ANTHROPIC_API_KEY: key.value,
      ANTHROPIC_MODEL: model,
      GOOGLE_GEMINI_BASE_URL: url,
      GEMINI_API_KEY: key.value,
      GEMINI_MODEL: model,
    };
    return runProgram(command, args, variables(env, url), withheld({ conflicts: CONFLICTS }, key));
  });
}
