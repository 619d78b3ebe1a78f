import { existsSync } from "node:fs";
import { resolve } from "node:path";
import type { SdkCredentialStore } from "@cursor/sdk";
import { commandLine } from "../../core/advice.ts";
import { CaretgateError } from "../../core/error.ts";
import { backendAddress, isCursor, tryProxy } from "../cursor/address.ts";
import { readFailure } from "./failure.ts";
import { routeSdk } from "./proxy.ts";

const FILE = "cursor-login.json";

/** Runs Cursor's browser sign-in, which makes an API key, and keeps the key in the data folder. */
export async function login(dataDir: string, showUrl: (url: string) => void): Promise<{ email?: string }> {
  // The SDK would take a proxy's refusal for a sign-in that is still pending.
  await tryProxy();
  await routeSdk(isCursor);
  const { Cursor, CursorSdkError } = await import("@cursor/sdk");
  const store = await credentials(dataDir);
  try {
    const { email } = await Cursor.auth.login({ store, onLoginUrl: showUrl, apiKeyName: "Caretgate" });
    return email === undefined ? {} : { email };
  } catch (cause) {
    if (!(cause instanceof CursorSdkError)) throw cause;
    throw new CaretgateError("unauthenticated", `Could not sign in to Cursor. ${readFailure(cause).message}`, {
      cause,
    });
  }
}

/** Forgets the key, and says whether there was one. It stays valid until it expires or is revoked in Cursor's dashboard. */
export async function logout(dataDir: string): Promise<boolean> {
  const wasStored = hasStoredLogin(dataDir);
  await (await credentials(dataDir)).clear();
  return wasStored;
}

export function hasStoredLogin(dataDir: string): boolean {
  return existsSync(resolve(dataDir, FILE));
}

/** The key that `login` stored, if any. Like `createSdkBackend`, this fixes the SDK's `CURSOR_BACKEND_URL`. */
export async function storedApiKey(dataDir: string): Promise<string | undefined> {
  const stored = await (await credentials(dataDir)).load();
  if (!stored) return undefined;
  const { apiKey, apiKeyExpiresAtMs = Number.POSITIVE_INFINITY, backendUrl } = stored;
  if (apiKeyExpiresAtMs <= Date.now()) {
    throw new CaretgateError(
      "unauthenticated",
      `Your Cursor sign-in has expired. Run "${commandLine("login")}" again.`,
    );
  }
  const current = backendAddress().replace(/\/+$/, "");
  if (backendUrl !== current) {
    throw new CaretgateError(
      "unauthenticated",
      `Your Cursor sign-in is for ${backendUrl}, not ${current}. Check CURSOR_BACKEND_URL, or run "${commandLine("login")}" again.`,
    );
  }
  return apiKey;
}

/** The SDK's file store is owner-only and replaces its file atomically. */
async function credentials(dataDir: string): Promise<SdkCredentialStore> {
  const { FileCredentialStore } = await import("@cursor/sdk");
  return new FileCredentialStore(resolve(dataDir, FILE));
}
