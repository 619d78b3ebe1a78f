let folderFlags = "";

/** Says which flags lead a command to this process's data folder and settings. They come quoted for the shell. */
export function adviseWith(flags: string): void {
  folderFlags = flags;
}

export function advisedFlags(): string {
  return folderFlags;
}

/** A command of ours, for a message that tells the user to run it. */
export function commandLine(command: string): string {
  return `caretgate ${command} ${folderFlags}`.trimEnd();
}
