import type { Dialects } from "../core/dialect.ts";
import { chat } from "../dialects/chat/index.ts";
import { gemini } from "../dialects/gemini/index.ts";
import { messages } from "../dialects/messages/index.ts";
import { responses } from "../dialects/responses/index.ts";

export const DIALECTS: Dialects = [chat, responses, messages, gemini];
