import type { ReactNode } from "react";
import { Approval } from "../approvals/approval.tsx";
import { Arguments } from "../approvals/arguments.tsx";
import { Exact } from "../ui/exact.tsx";
import type { Call } from "./transcript.ts";

export function ToolCall({ call, workspace }: { readonly call: Call; readonly workspace: string }): ReactNode {
  const { tool, args, pending, decision, result } = call;
  if (pending.length > 0) {
    return pending.map(({ approvalId, tool, args, reason, links }) => (
      <Approval key={approvalId} id={approvalId} tool={tool} args={args} reason={reason} links={links} />
    ));
  }
  const first = Object.values(args).find((value) => typeof value === "string") ?? "";
  const gist = first.startsWith(`${workspace}/`) ? first.slice(workspace.length + 1) : first;
  const [state, tone] = stateOf(call);
  return (
    <details className="call">
      <summary>
        <strong>{tool}</strong>
        <span className="gist">
          <Exact text={gist.slice(0, 200)} />
        </span>
        <span className={`badge ${tone}`}>{state}</span>
      </summary>
      <div className="stack">
        <Arguments args={args} />
        {decision && (
          <p className="muted small">
            {decision.decision === "allow" ? "Allowed" : "Denied"}
            {decision.scope === "session" && " for the session"}
            {decision.decidedBy && ` by ${decision.decidedBy}`}. {decision.reason}
          </p>
        )}
        {result && <pre className="output">{result.output || "No output."}</pre>}
      </div>
    </details>
  );
}

function stateOf({ decision, result }: Call): readonly [label: string, tone: string] {
  if (decision?.decision === "deny") return ["Denied", "bad"];
  if (!result) return ["Running", "info pulses"];
  return result.isError ? ["Failed", "bad"] : ["Done", "good"];
}
