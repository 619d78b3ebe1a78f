import type { ReactNode } from "react";
import type { AgentInfo, StartedTurn } from "../../src/agents/sessions/requests.ts";
import { requestJson } from "../lib/api.ts";
import { useResource } from "../lib/queries.ts";
import { Stored, useStored } from "../lib/stored.ts";
import { Page } from "../ui/page.tsx";
import { Empty, Loaded } from "../ui/states.tsx";
import { Composer } from "./composer.tsx";
import { Draft, type Outgoing } from "./draft.ts";

const draft = new Draft("new");
const chosenAgent = new Stored(sessionStorage, "agent");
const chosenWorkspace = new Stored(sessionStorage, "workspace");

export function NewSession(): ReactNode {
  const query = useResource<{ agents: readonly AgentInfo[] }>("/v1/agents", 10_000);
  return (
    <Page title="New session" lead="Choose an agent, and tell it what to do.">
      <Loaded query={query}>
        {({ agents }) =>
          agents.length > 0 ? (
            <Form agents={agents} />
          ) : (
            <Empty icon="sessions" title="No agents to choose from">
              Make one in the agents folder with <code>caretgate init agents/helper</code>.
            </Empty>
          )
        }
      </Loaded>
    </Page>
  );
}

function Form({ agents }: { readonly agents: readonly AgentInfo[] }): ReactNode {
  const chosen = useStored(chosenAgent);
  const workspace = useStored(chosenWorkspace);
  const usable = agents.filter(({ problem }) => !problem);
  const agent = (usable.find(({ name }) => name === chosen) ?? usable[0])?.name;

  async function start({ text: message, idempotencyKey }: Outgoing): Promise<void> {
    // The same message for another agent is another request.
    const body = {
      agent,
      message,
      idempotencyKey: `${idempotencyKey}-${agent}`,
      workspace: workspace.trim() || undefined,
    };
    const { id } = await requestJson<StartedTurn>("POST", "/v1/sessions", { body });
    chosenWorkspace.set("");
    // What has been typed meanwhile is the next message of this session.
    new Draft(id).write(draft.state.text);
    draft.write("");
    location.hash = `#/sessions/${id}`;
  }

  return (
    <>
      <fieldset className="agents" aria-label="Agent">
        {agents.map(({ name, description, problem }) => (
          <label key={name}>
            <input
              type="radio"
              name="agent"
              checked={name === agent}
              disabled={!!problem}
              onChange={() => chosenAgent.set(name)}
            />
            <strong>{name}</strong>
            <span className={problem ? "fault small" : "muted small"}>{problem ?? description}</span>
          </label>
        ))}
      </fieldset>
      <label className="field">
        Workspace (optional)
        <input
          placeholder="A folder inside the agent's workspaceRoots"
          value={workspace}
          onChange={({ target }) => chosenWorkspace.set(target.value)}
        />
      </label>
      {agent && <Composer draft={draft} action="Start" onSend={start} />}
    </>
  );
}
