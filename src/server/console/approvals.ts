import { resolve } from "node:path";
import type { FastifyInstance } from "fastify";
import { readTarget, shownWrite } from "../../agents/execution/target-file.ts";
import { CaretgateError } from "../../core/error.ts";
import { isId } from "../../core/ids.ts";
import type { ServerOptions } from "../options.ts";
import type { Closing, FileBefore } from "./api.ts";

const MAX_DIFF_LENGTH = 1_000_000;

interface ById {
  readonly Params: { readonly id: string };
}

/** What the console shows of an approval beyond `/v1/approvals`: the file that it would change, and how it ended. */
export function approvalRoutes(app: FastifyInstance, { host, store: { sessions } }: ServerOptions): void {
  app.get<ById>("/console/api/approvals/:id/before", async ({ person, params }): Promise<FileBefore> => {
    const approval = (await host?.sessionsOf(person.name).approvals())?.find(({ id }) => id === params.id);
    if (!approval) throw noSuchApproval(params.id);
    const { tool, args, canAllow } = approval;
    // Someone who may not allow the write must not be able to read the file by asking for one.
    const changesFile = canAllow && (tool === "write" || tool === "delete") && typeof args.path === "string";
    return changesFile ? fileAt(resolve(String(args.path)), String(args.content ?? "")) : { text: null, isNew: false };
  });

  app.get<ById>("/console/api/approvals/:id/closing", async ({ person, params: { id } }): Promise<Closing> => {
    const approval = isId(id) ? await sessions.approval(id) : undefined;
    const [own] = approval ? await sessions.find({ id: approval.sessionId, owner: person.name }) : [];
    if (!approval || !(own || (person.role === "admin" && approval.isUnconfined))) throw noSuchApproval(id);
    for await (const event of sessions.log.scan(approval.sessionId, { tail: true })) {
      if (event.type === "approval.resolved" && event.approvalId === id) return { event };
      if (event.type === "question.answered" && event.questionId === id) return { event };
      if (event.at < approval.createdAt) break;
    }
    return {};
  });
}

function noSuchApproval(id: string): CaretgateError {
  return new CaretgateError("not_found", `You have no approval "${id}".`);
}

async function fileAt(path: string, content: string): Promise<FileBefore> {
  const file = await readTarget(path);
  if (file.type !== "text" || file.text.length > MAX_DIFF_LENGTH) return { text: null, isNew: file.type === "absent" };
  const { before, after, keeps } = shownWrite(file, content);
  return { text: before, isNew: false, ...(after !== content && { after }), ...(keeps.length > 0 && { keeps }) };
}
