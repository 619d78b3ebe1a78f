import { z } from "zod";
import { invalidField } from "../error.ts";

/** Checks a request body. The error names the first field that is wrong. */
export function parseBody<T>(schema: z.ZodType<T>, body: unknown): T {
  const result = schema.safeParse(body);
  if (result.success) return result.data;
  const { path, message } = firstProblem(result.error.issues);
  throw invalidField(z.core.toDotPath(path) || "body", message);
}

export function firstProblem(
  [issue]: readonly z.core.$ZodIssue[],
  parent: readonly PropertyKey[] = [],
): { readonly path: readonly PropertyKey[]; readonly message: string } {
  const path = [...parent, ...(issue?.path ?? [])];
  if (issue?.code === "invalid_union") {
    // The alternative that got past its own type is the one that the client meant.
    const meant = issue.errors.find(([first]) => first?.path.length || !isWrongKind(first));
    if (meant) return firstProblem(meant, path);
  }
  return { path, message: issue?.message ?? "is not valid" };
}

function isWrongKind(issue: z.core.$ZodIssue | undefined): boolean {
  return issue?.code === "invalid_type" || issue?.code === "invalid_value";
}
