import { type ClientFlags, commandForClients, whereabouts } from "../client-flags.ts";

export const exec = commandForClients("exec")
  .description("run any program with the OpenAI, Anthropic and Gemini variables set")
  .usage("[options] -- <command> [arguments]")
  .argument("<command>", "the program to run")
  .argument("[arguments...]", "passed on to the program")
  .showHelpAfterError("The program and its options go after --, as in: caretgate exec -- python agent.py --verbose")
  .action(async (command: string, args: string[], flags: ClientFlags) => {
    const settings = whereabouts(flags);
    const { execProgram } = await import("../launch/exec.ts");
    process.exit(await execProgram([command, ...args], flags.model ?? "auto", settings));
  });
