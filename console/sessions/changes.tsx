import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import type { SessionInfo } from "../../src/agents/sessions/requests.ts";
import { request } from "../lib/api.ts";
import { counted } from "../lib/format.ts";
import { DiffLines } from "../ui/diff-lines.tsx";
import { Exact } from "../ui/exact.tsx";
import { Empty, Loaded } from "../ui/states.tsx";
import { type FilePatch, filesOf } from "./patch.ts";

const FIRST_FILES = 50;

/** All that has changed in a session's checkout. It is read again only when the session's log has grown. */
export function Changes({ session: { id, lastSeq } }: { readonly session: SessionInfo }): ReactNode {
  const { data, error } = useQuery({
    queryKey: ["diff", id, lastSeq],
    queryFn: async ({ signal }) => filesOf(await (await request("GET", `/v1/sessions/${id}/diff`, { signal })).text()),
    placeholderData: keepPreviousData,
  });
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: Safari scrolls by the keyboard only what has the focus.
    <section className="pane" aria-label="Changes" tabIndex={0}>
      <div className="entries">
        <Loaded query={{ data, error }}>{(files) => <Files files={files} />}</Loaded>
      </div>
    </section>
  );
}

function Files({ files }: { readonly files: readonly FilePatch[] }): ReactNode {
  const [shown, setShown] = useState(FIRST_FILES);
  if (files.length === 0) {
    return (
      <Empty icon="sessions" title="No changes">
        The checkout is as it was when the session began.
      </Empty>
    );
  }
  return (
    <>
      {files.slice(0, shown).map(({ path, lines }, index) => (
        <DiffLines key={index} caption={<Exact text={path} />} lines={lines} />
      ))}
      {shown < files.length && (
        <button type="button" className="button quiet" onClick={() => setShown(shown + FIRST_FILES)}>
          Show more: {counted(files.length - shown, "file")} left
        </button>
      )}
    </>
  );
}
