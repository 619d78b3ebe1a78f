import { z } from "zod";
import { type CaretgateError, invalidField } from "../error.ts";

/** Checks a request body. The error names the first field that is wrong. */
export function parseBody<T>(schema: z.ZodType<T>, body: unknown): T {
  const result = schema.safeParse(body);
  if (result.success) return result.data;
  throw explain(result.error.issues, []);
}

function explain([issue]: readonly z.core.$ZodIssue[], parent: readonly PropertyKey[]): CaretgateError {
  const path = [...parent, ...(issue?.path ?? [])];
  if (issue?.code === "invalid_union") {
    // The alternative that got past its own type is the one that the client meant.
    const meant = issue.errors.find(([first]) => first?.path.length || !isWrongKind(first));
    if (meant) return explain(meant, path);
  }
  return invalidField(z.core.toDotPath(path) || "body", issue?.message ?? "is not valid");
}

function isWrongKind(issue: z.core.$ZodIssue | undefined): boolean {
  return issue?.code === "invalid_type" || issue?.code === "invalid_value";
}
