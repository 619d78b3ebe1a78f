import { createCipheriv, createDecipheriv, hash, randomBytes, scrypt } from "node:crypto";
import { promisify } from "node:util";
import { CaretgateError } from "../core/error.ts";

export function newKey(): string {
  return `cg-${randomBytes(32).toString("base64url")}`;
}

/** Our keys are random and long, so a fast hash is enough. */
export function hashKey(key: string): string {
  return hash("sha256", key, "base64url");
}

/** Encrypts a person's Cursor key as `v1.salt.iv.tag.data`. It opens only under the same secret and name. */
export async function sealCursorKey(secret: string | undefined, name: string, given: string): Promise<string> {
  const key = given.trim();
  if (!/^[!-~]{1,1000}$/.test(key))
    throw new CaretgateError("invalid_request", "A Cursor key is one word of plain characters.");
  const [salt, iv] = [randomBytes(16), randomBytes(12)];
  const cipher = createCipheriv("aes-256-gcm", await deriveKey(secret, salt), iv).setAAD(Buffer.from(name));
  const data = Buffer.concat([cipher.update(key), cipher.final()]);
  return ["v1", ...[salt, iv, cipher.getAuthTag(), data].map((part) => part.toString("base64url"))].join(".");
}

export async function openCursorKey(secret: string | undefined, name: string, sealed: string): Promise<string> {
  const [, salt, iv, tag, data] = sealed.split(".").map((part) => Buffer.from(part, "base64url")) as [
    Buffer,
    Buffer,
    Buffer,
    Buffer,
    Buffer,
  ];
  const key = await deriveKey(secret, salt);
  try {
    const decipher = createDecipheriv("aes-256-gcm", key, iv).setAAD(Buffer.from(name)).setAuthTag(tag);
    return Buffer.concat([decipher.update(data), decipher.final()]).toString();
  } catch {
    throw new CaretgateError("forbidden", "Your Cursor key was stored under another CARETGATE_SECRET. Enter it again.");
  }
}

function deriveKey(secret: string | undefined, salt: Buffer): Promise<Buffer> {
  if (!secret) {
    const remedy = "Set it to a long random value, the same for the server and for `caretgate users`";
    throw new CaretgateError(
      "forbidden",
      `Cursor keys are encrypted under CARETGATE_SECRET, which is not set. ${remedy}.`,
    );
  }
  return promisify<string, Buffer, number, Buffer>(scrypt)(secret, salt, 32);
}
