import { claude } from "./claude.ts";
import type { Client } from "./client.ts";
import { codex } from "./codex.ts";
import { copilot } from "./copilot.ts";
import { gemini } from "./gemini.ts";
import { opencode } from "./opencode.ts";

export type ClientName = "codex" | "claude" | "opencode" | "gemini" | "copilot";

export const CLIENTS: Readonly<Record<ClientName, Client>> = { codex, claude, opencode, gemini, copilot };
