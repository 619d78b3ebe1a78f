/** The JSON messages that a checkpoint's root blobs hold. */
import { Code, ConnectError } from "@connectrpc/connect";
import { z } from "zod";
import { imageData, inlineImage } from "../core/transcript.ts";
import type { Content, HistoryEntry, Image } from "./types.ts";

const Text = z.object({ type: z.literal("text"), text: z.string() });
const Picture = z.object({ type: z.literal("image"), image: z.string().startsWith("data:"), mediaType: z.string() });
const Parts = z.array(z.discriminatedUnion("type", [Text, Picture]));
const Call = z.object({
  type: z.literal("tool-call"),
  toolCallId: z.string(),
  toolName: z.string(),
  args: z.record(z.string(), z.json()),
});
const Result = z.object({
  type: z.literal("tool-result"),
  toolCallId: z.string(),
  toolName: z.string(),
  result: z.json(),
  isError: z.boolean().default(false),
});

const RootMessage = z.discriminatedUnion("role", [
  z.object({ role: z.literal("system"), content: z.string() }),
  z.object({ role: z.literal("user"), content: Parts }),
  z.object({ role: z.literal("assistant"), content: z.array(z.discriminatedUnion("type", [Text, Call])) }),
  z.object({ role: z.literal("tool"), content: z.array(Result) }),
]);
const Stamp = z.object({ simulatorEra: z.string().optional() });

export interface Root {
  readonly entries: readonly HistoryEntry[];
  /** The generation in which a simulator wrote it. A message that the client seeded has none. */
  readonly generation: string | undefined;
}

export function decodeRoot(blob: Uint8Array): Root {
  try {
    const json: unknown = JSON.parse(new TextDecoder().decode(blob));
    return { entries: entriesOf(RootMessage.parse(json)), generation: Stamp.parse(json).simulatorEra };
  } catch (caught) {
    const problem = caught instanceof z.ZodError ? z.prettifyError(caught) : "It is not JSON.";
    throw new ConnectError(`A root message is malformed. ${problem}`, Code.InvalidArgument);
  }
}

export function encodeRoot(entry: HistoryEntry, generation: string): Uint8Array {
  return Buffer.from(JSON.stringify({ ...messageOf(entry), simulatorEra: generation }));
}

function entriesOf(message: z.output<typeof RootMessage>): HistoryEntry[] {
  switch (message.role) {
    case "system":
      return [{ role: "system", text: message.content }];
    case "user":
      return [{ role: "user", ...contentOf(message.content) }];
    case "assistant": {
      const calls = message.content
        .filter((part) => part.type === "tool-call")
        .map((part) => ({ id: part.toolCallId, name: part.toolName, args: part.args }));
      const { text } = contentOf(message.content.filter((part) => part.type === "text"));
      return [{ role: "assistant", text, calls }];
    }
    case "tool":
      return message.content.map(({ toolCallId, toolName, result, isError }) => ({
        role: "tool",
        callId: toolCallId,
        name: toolName,
        ...resultContent(result),
        isError,
      }));
  }
}

function resultContent(result: unknown): Content {
  if (typeof result === "string") return { text: result, images: [] };
  const parts = Parts.safeParse(result);
  return parts.success ? contentOf(parts.data) : { text: JSON.stringify(result), images: [] };
}

function contentOf(parts: z.output<typeof Parts>): Content {
  return {
    text: parts.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n"),
    images: parts
      .filter((part) => part.type === "image")
      .map(({ mediaType, image }): Image => {
        return { mediaType, data: Buffer.from(imageData({ type: "image", url: image }).base64, "base64") };
      }),
  };
}

function messageOf(entry: HistoryEntry): object {
  switch (entry.role) {
    case "system":
      return { role: "system", content: entry.text };
    case "user":
      return { role: "user", content: partsOf(entry) };
    case "assistant": {
      const calls = entry.calls.map(({ id, name, args }) => ({
        type: "tool-call",
        toolCallId: id,
        toolName: name,
        args,
      }));
      return { role: "assistant", content: [...partsOf({ text: entry.text, images: [] }), ...calls] };
    }
    case "tool": {
      const { callId, name, isError } = entry;
      const result = entry.images.length > 0 ? partsOf(entry) : entry.text;
      return {
        role: "tool",
        id: callId,
        content: [{ type: "tool-result", toolCallId: callId, toolName: name, result, isError }],
      };
    }
  }
}

function partsOf({ text, images }: Content): z.input<typeof Parts> {
  return [
    ...(text ? [{ type: "text" as const, text }] : []),
    ...images.map(({ mediaType, data }) => ({
      type: "image" as const,
      image: inlineImage(mediaType, data.toString("base64")).url,
      mediaType,
    })),
  ];
}
