import type { ReactNode } from "react";

/** One of the gateway's own messages, in which commands are between backticks. */
export function Sentence({ text }: { readonly text: string | undefined }): ReactNode {
  return text?.split(/`([^`]+)`/).map((part, index) => (index % 2 === 0 ? part : <code key={index}>{part}</code>));
}
