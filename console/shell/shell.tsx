import type { ReactNode } from "react";
import type { Status } from "../../src/server/console/api.ts";
import { Approvals } from "../approvals/approvals.tsx";
import { PendingAsks, usePending } from "../approvals/pending.ts";
import { Keys } from "../keys/keys.tsx";
import { useResource } from "../lib/queries.ts";
import { useRoute } from "../lib/route.ts";
import { Overview } from "../overview/overview.tsx";
import { Requests } from "../requests/requests.tsx";
import { Sessions } from "../sessions/sessions.tsx";
import { Boundary } from "../ui/boundary.tsx";
import { Page } from "../ui/page.tsx";
import { Empty, Loaded, Problem, StaleNotice } from "../ui/states.tsx";
import { Account } from "./account.tsx";
import { Brand } from "./brand.tsx";
import { Navigation, PAGES } from "./navigation.tsx";

export function Shell(): ReactNode {
  const { page, id, params } = useRoute();
  const { name, title } = PAGES.find(({ name }) => name === page) ?? PAGES[0];
  const status = useResource<Status>("/console/api/status", 3000);
  const pending = usePending(status.data?.hostsAgents);
  const waiting = pending.data?.length ?? 0;

  function content(status: Status): ReactNode {
    if (name === "overview") return <Overview status={status} />;
    if (name === "requests") return <Requests params={params} />;
    if (name === "keys") return <Keys status={status} />;
    if (status.hostsAgents) return name === "sessions" ? <Sessions id={id} /> : <Approvals />;
    return (
      <Page title={title}>
        <Empty icon={name} title="This gateway hosts no agents">
          Make one with <code>caretgate init agents/helper</code>, and restart with{" "}
          <code>{`caretgate serve --agents agents ${status.commandFlags}`.trimEnd()}</code>.
        </Empty>
      </Page>
    );
  }

  return (
    <div className="shell">
      <title>{`${waiting > 0 ? `(${waiting}) ` : ""}${title} · Caretgate`}</title>
      <header className="masthead">
        <Brand />
      </header>
      <Navigation current={name} waiting={waiting} />
      <div className="content">
        <StaleNotice />
        <main key={name}>
          <Boundary fallback={<Problem>This page could not be drawn. Try reloading it.</Problem>}>
            <PendingAsks value={pending}>
              <Loaded query={status}>{content}</Loaded>
            </PendingAsks>
          </Boundary>
        </main>
      </div>
      <Account status={status.data} />
    </div>
  );
}
