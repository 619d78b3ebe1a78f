/** Whether a run only loads a part of a long history, and asks for nothing but an acknowledgement. */
export const isLoading = (run) => run.prompt.text.includes("and the next part will follow.]");

/** All that the model has been sent, without the words that we put around each part. */
export const joined = (run) =>
  run.history
    .filter(({ role, text }) => role !== "assistant" || text !== "OK")
    .map(({ text }) => text)
    .join("\n")
    .replace(/\n\[End of part [^\n]*\n\[This is part [^\n]*\n/g, "");

/** Text of about this size, in which no two lines are alike. */
export const document = (name, bytes) =>
  Array.from({ length: bytes / 50 }, (_, line) => `${name} line ${line} `.padEnd(49, "-")).join("\n");
