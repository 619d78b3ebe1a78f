import { z } from "zod";

/** What `git check-ref-format` refuses, and a leading `-` or `+`, which would make an option or a refspec of it. */
const NOT_A_REF = /^$|^@$|^[-+./]|[\p{Cc}\p{Cs} ~^:?*[\\]|\.\.|@\{|\/[./]|\.lock(\/|$)|[./]$/u;

/** Where a checkout starts. */
export const ref = z
  .string()
  .max(255)
  .refine(
    (text) => !NOT_A_REF.test(text),
    "must be a branch, a tag, a commit or a full name such as refs/pull/7/head.",
  );
