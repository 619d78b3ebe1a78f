/** How many characters at the end of `text` could be the start of a `marker` that is still to be completed. */
export function unfinishedSuffix(text: string, marker: string): number {
  for (let length = Math.min(text.length, marker.length - 1); length > 0; length--) {
    if (text[text.length - length] === marker[0] && text.endsWith(marker.slice(0, length))) return length;
  }
  return 0;
}

/** What it takes to have a blank line between two texts. */
export function blankLineBetween(before: string, after: string): string {
  if (!before.trim()) return "";
  const gap = (/\s*$/.exec(before.slice(-4))?.[0] ?? "") + (/^\s*/.exec(after)?.[0] ?? "");
  return "\n\n".slice(gap.split("\n").length - 1);
}

/** Whether upstream's write tool takes the content of a new file with this name for bytes, in Base64 or Latin-1. */
export function hasBinaryName(path: string): boolean {
  return /\.(png|jpe?g|gif|webp|ico|bmp|pdf|zip|tar|gz|exe|dll|so|dylib|bin|mp4|webm|mov|avi|mkv|wmv|flv|m4v)$/i.test(
    path,
  );
}
