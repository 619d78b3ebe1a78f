import { type ReactNode, use } from "react";
import { fromNow } from "../lib/format.ts";
import { Page } from "../ui/page.tsx";
import { Empty, Loaded } from "../ui/states.tsx";
import { Approval } from "./approval.tsx";
import { PendingApprovals } from "./pending.ts";

/** `user` is who is signed in. An admin is also asked about calls in sessions that they cannot open. */
export function Approvals({ user }: { readonly user: string }): ReactNode {
  return (
    <Page title="Approvals" lead="Each covers exactly these arguments: once, or for the rest of the session.">
      <Loaded query={use(PendingApprovals)}>
        {({ approvals }) =>
          approvals.length === 0 ? (
            <Empty icon="approvals" title="Nothing is waiting for you">
              When an agent's policy says to ask, the command or the change appears here.
            </Empty>
          ) : (
            approvals.map(
              ({ id, tool, args, reason, links, agent, subagent, owner, sessionId, createdAt, expiresAt }) => (
                <Approval
                  key={id}
                  id={id}
                  tool={tool}
                  args={args}
                  reason={reason}
                  links={links}
                  context={
                    <>
                      {owner === user ? <a href={`#/sessions/${sessionId}`}>{agent}</a> : `${owner}'s ${agent}`}
                      {subagent && `/${subagent}`} asked {fromNow(createdAt)} · expires {fromNow(expiresAt)}
                    </>
                  }
                />
              ),
            )
          )
        }
      </Loaded>
    </Page>
  );
}
