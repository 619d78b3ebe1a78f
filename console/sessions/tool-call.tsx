import type { ReactNode } from "react";
import { type CallOutcome, outcomeOf } from "../../src/core/call-outcome.ts";
import { Arguments } from "../approvals/arguments.tsx";
import { closingText } from "../approvals/closing.ts";
import { DiffLines } from "../ui/diff-lines.tsx";
import { Exact } from "../ui/exact.tsx";
import { Asks } from "./asks.tsx";
import { Said } from "./said.tsx";
import type { Call } from "./transcript.ts";

/** What holds for every call of a chat. */
export interface CallSetting {
  readonly workspace: string;
  /** The state of a call that has no result, if there is reason to doubt that it runs. */
  readonly halted: string | undefined;
}

type State = readonly [label: string, tone: string];

const STATES: Readonly<Record<CallOutcome, State>> = {
  done: ["Done", "good"],
  failed: ["Failed", "bad"],
  denied: ["Denied", "bad"],
  "not-run": ["Not run", ""],
  "cut-off": ["Cut off", "warn"],
};

export function ToolCall(props: CallSetting & { readonly call: Call }): ReactNode {
  const { pending, args, answer } = props.call;
  return (
    <Asks open={pending}>
      {answer ? (
        <>
          <p className="verbatim">{String(args.question)}</p>
          {answer.answer === undefined ? (
            <p className="divider">{closingText(answer)}</p>
          ) : (
            <Said message={answer.answer} sender={answer.sender} />
          )}
        </>
      ) : (
        <CallRow {...props} />
      )}
    </Asks>
  );
}

function CallRow({ call, workspace, halted }: CallSetting & { readonly call: Call }): ReactNode {
  const { tool, args, decision, result } = call;
  const first = [args.path, args.command, ...Object.values(args)].find((value) => typeof value === "string") ?? "";
  const gist = first.startsWith(`${workspace}/`) ? first.slice(workspace.length + 1) : first;
  const [state, tone] = stateOf(call, halted);
  const { content: _, ...besideContent } = args;
  const diff = result?.diff;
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
        <Arguments args={diff === undefined ? args : besideContent} />
        {decision && <p className="muted small">{closingText(decision)}</p>}
        {diff === undefined ? (
          result && (
            // biome-ignore lint/a11y/noNoninteractiveTabindex: Safari scrolls by the keyboard only what has the focus.
            <pre className="output" tabIndex={0}>
              {result.output || "No output."}
            </pre>
          )
        ) : (
          <DiffLines caption={diff ? "Changes" : "No lines changed"} lines={diff ? diff.split("\n") : []} />
        )}
      </div>
    </details>
  );
}

function stateOf({ decision, result }: Call, halted: string | undefined): State {
  if (decision?.decision === "deny") return STATES[decision.decidedBy ? "denied" : "not-run"];
  if (result) return STATES[outcomeOf(result)];
  return halted ? [halted, "warn"] : ["Running", "info"];
}
