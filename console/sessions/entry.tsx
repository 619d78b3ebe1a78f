import { memo, type ReactNode } from "react";
import { Problem } from "../ui/states.tsx";
import { Markdown } from "./markdown.tsx";
import { Said } from "./said.tsx";
import { type CallSetting, ToolCall } from "./tool-call.tsx";
import type { Entry } from "./transcript.ts";

interface Props extends CallSetting {
  readonly entry: Entry;
}

export const EntryView = memo(({ entry, ...setting }: Props): ReactNode => {
  if (!entry.subagent) return body(entry, setting);
  return (
    <div className="subagent">
      <span className="muted small">Subagent {entry.subagent}</span>
      {body(entry, setting)}
    </div>
  );
});

function body(entry: Entry, setting: CallSetting): ReactNode {
  switch (entry.type) {
    case "history.imported":
      return entry.messages.map(({ role, text }, index) =>
        role === "user" ? <Said key={index} message={text} /> : <Markdown key={index} text={text} />,
      );
    case "history.compacted":
      return <p className="divider">The model now sees a shortened history</p>;
    case "checkout.started":
      return <p className="divider">Checking out {entry.url}</p>;
    case "checkout.ready":
      return <p className="divider">On the branch {entry.branch}</p>;
    case "answer.rejected":
      return <p className="divider">The model is asked for another answer, because {entry.problem}</p>;
    case "turn.started":
      return <Said {...entry} />;
    case "text":
      return <Markdown text={entry.text} />;
    case "reasoning":
      return (
        <details className="reasoning">
          <summary>Reasoning</summary>
          <Markdown text={entry.text} />
        </details>
      );
    case "tool.started":
      return <ToolCall call={entry} {...setting} />;
    case "turn.settled":
      if (entry.outcome === "cancelled") return <p className="divider">Interrupted</p>;
      return entry.error && <Problem>The turn failed. {entry.error.message}</Problem>;
  }
}
