import type { ReactNode } from "react";
import type { FileBefore } from "../../src/server/console/api.ts";
import { useResource } from "../lib/queries.ts";
import { Exact } from "../ui/exact.tsx";
import { Loading, Problem } from "../ui/states.tsx";
import { type Args, Arguments } from "./arguments.tsx";
import { Diff } from "./diff.tsx";

export interface ProposedCall {
  /** The approval's. */
  readonly id: string;
  readonly tool: string;
  readonly args: Args;
}

const LIST = new Intl.ListFormat("en-GB");

/** What a call would do. Every argument is shown, whatever the tool. */
export function Proposal(call: ProposedCall): ReactNode {
  const { tool, args } = call;
  const { command, ...besideCommand } = args;
  if (tool === "shell" && typeof command === "string") {
    return (
      <>
        <pre className="command">
          <Exact text={command} />
        </pre>
        <Arguments args={besideCommand} />
      </>
    );
  }
  if (tool === "write" && typeof args.content === "string") return <FileChange {...call} after={args.content} />;
  return tool === "delete" ? <FileChange {...call} after="" /> : <Arguments args={args} />;
}

function FileChange({ id, tool, args, after }: ProposedCall & { readonly after: string }): ReactNode {
  const { data, error } = useResource<FileBefore>(`/console/api/approvals/${id}/before`, 5000);
  const { content: _, ...besideContent } = args;
  // An approval that has closed is not found any more, and its card stays as it was.
  if (error && !data) {
    return (
      <>
        <Problem>The change cannot be shown as a diff. {error.message}</Problem>
        <Arguments args={args} />
      </>
    );
  }
  const isDiffable = tool === "write" || data?.text !== null;
  return (
    <>
      <Arguments args={tool === "write" ? besideContent : args} />
      {data ? isDiffable && <Diff file={data} after={data.after ?? after} /> : <Loading />}
      {tool === "write" && data?.keeps && <p className="muted small">The file keeps its {LIST.format(data.keeps)}.</p>}
    </>
  );
}
