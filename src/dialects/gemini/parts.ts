import { z } from "zod";
import { type ClientPart, textPart } from "../../core/transcript.ts";
import { fileData, fileLink, lenientList, located, type Unread } from "../common/content.ts";
import { callId, isJsonObject, jsonObject, kinds, MAX_MESSAGES } from "../common/parse.ts";
import { fields, repeated, withUsualNames } from "./proto-json.ts";

/** Fields that only say something about a part. */
const ANNOTATION = /^(thought|thoughtSignature|mediaResolution|mediaProcessing|\w+Metadata)$/;
const DATA = /^(text|inlineData|fileData|functionCall|functionResponse|executableCode|codeExecutionResult)$/;
/** Google's own store of files, and videos. A link to either gives no file. */
const GOOGLES_OWN = /^https?:\/\/(generativelanguage\.googleapis\.com|(www\.|m\.)?youtube\.com|youtu\.be)\//i;

/** Gives a part the `type` that the other dialects' blocks have: the name of the field that holds its data. */
function withType(value: unknown): unknown {
  const part = withUsualNames(value);
  if (!isJsonObject(part)) return part;
  const set = Object.keys(part).filter((name) => part[name] !== "" && !ANNOTATION.test(name));
  const field = set.find((name) => DATA.test(name)) ?? set[0];
  return { ...part, type: part.thought || !field ? "nothing" : field };
}

function partList<T>(part: z.ZodType<T>): z.ZodType<(T | Unread)[]> {
  const typed = (values: unknown[]): unknown[] => (values.length > MAX_MESSAGES ? values : values.map(withType));
  return repeated(z.preprocess(typed, lenientList(part))).default([]);
}

const about = { mimeType: z.string().max(256).default(""), displayName: z.string().default("") };

const material = kinds(
  // Past thoughts, and parts that hold only a signature.
  z.object({ type: z.literal("nothing") }),
  z.object({ type: z.literal("text"), text: z.string() }),
  z.object({ type: z.literal("inlineData"), inlineData: fields(z.object({ ...about, data: fileData })) }),
  z.object({
    type: z.literal("fileData"),
    fileData: fields(
      z.object({
        ...about,
        fileUri: fileLink.refine((url) => !GOOGLES_OWN.test(url), "only Google can read this; send the file inline"),
      }),
    ),
  }),
  z.object({ type: z.literal("executableCode"), executableCode: z.object({ code: z.string() }) }),
  z.object({ type: z.literal("codeExecutionResult"), codeExecutionResult: z.object({ output: z.string().nullish() }) }),
);

const call = fields(z.object({ id: callId, name: z.string(), args: jsonObject.default({}) }));

const result = fields(
  z.object({ id: callId, name: z.string().default(""), response: z.unknown().default({}), parts: partList(material) }),
);

const part = kinds(
  ...material.options,
  z.object({ type: z.literal("functionCall"), functionCall: call, thoughtSignature: z.string().catch("") }),
  z.object({ type: z.literal("functionResponse"), functionResponse: result }),
);

export const parts = partList(part);

export type WirePart = z.infer<typeof part> | Unread;
export type WireCall = z.infer<typeof call>;
export type WireResult = z.infer<typeof result>;

/** What some parts show the model, beside calls and results. `list` is their field. */
export function decodeParts(parts: readonly WirePart[], list: string): ClientPart[] {
  return parts.flatMap((part, index): ClientPart | ClientPart[] => {
    switch (part.type) {
      case "text":
        return textPart(part.text);
      case "inlineData": {
        const { mimeType: mediaType, displayName: name, data } = part.inlineData;
        return { type: "file", mediaType, name, data: data.data, field: `${list}[${index}]` };
      }
      case "fileData": {
        const { mimeType: mediaType, displayName: name, fileUri: data } = part.fileData;
        return { type: "file", mediaType, name, data, field: `${list}[${index}]` };
      }
      case "executableCode":
        return textPart(`\n\`\`\`\n${part.executableCode.code}\n\`\`\`\n`);
      case "codeExecutionResult":
        return textPart(`\nOutput:\n${part.codeExecutionResult.output ?? ""}\n`);
      case "unsupported":
        return located(part, list);
      default:
        return [];
    }
  });
}
