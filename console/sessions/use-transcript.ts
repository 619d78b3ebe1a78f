import { createParser } from "eventsource-parser";
import { useEffect, useReducer, useRef, useState, useSyncExternalStore } from "react";
import type { SessionEvent } from "../../src/core/session.ts";
import { request } from "../lib/api.ts";
import { EMPTY, extended, type Transcript } from "./transcript.ts";

const RECONNECT_MS = 1000;

/**
 * Follows one session from its first event, and takes up again from the last that it saw.
 * A hidden tab lets go of its stream, since a browser opens only six connections to a host.
 */
export function useTranscript(id: string): Transcript & { readonly isDisconnected: boolean } {
  const [transcript, add] = useReducer(extended, EMPTY);
  const [isDisconnected, setDisconnected] = useState(false);
  const isHidden = useSyncExternalStore(onVisibilityChange, () => document.hidden);
  const seen = useRef(0);

  useEffect(() => {
    if (isHidden) return;
    const stop = new AbortController();
    const { signal } = stop;

    async function read(): Promise<void> {
      const path = `/v1/sessions/${id}/events?after=${seen.current}`;
      const response = await request("GET", path, { accept: "text/event-stream", signal });
      setDisconnected(false);
      for await (const events of batches(response)) {
        signal.throwIfAborted();
        seen.current = events.at(-1)?.seq ?? seen.current;
        add(events);
      }
    }

    async function follow(): Promise<void> {
      while (!signal.aborted) {
        // However the stream ends, the remedy is the same.
        await read().catch(() => {});
        if (!signal.aborted) setDisconnected(true);
        await new Promise((resolve) => setTimeout(resolve, RECONNECT_MS));
      }
    }

    void follow();
    return () => stop.abort();
  }, [id, isHidden]);

  return { ...transcript, isDisconnected };
}

/** The events that each chunk completes, so that a long history is drawn in few steps. */
async function* batches({ body }: Response): AsyncGenerator<readonly SessionEvent[]> {
  const events: SessionEvent[] = [];
  const parser = createParser({ onEvent: ({ data }) => events.push(JSON.parse(data)) });
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  for (let chunk = await reader?.read(); chunk?.value !== undefined; chunk = await reader?.read()) {
    parser.feed(chunk.value);
    if (events.length > 0) yield events.splice(0);
  }
}

function onVisibilityChange(listener: () => void): () => void {
  document.addEventListener("visibilitychange", listener);
  return () => document.removeEventListener("visibilitychange", listener);
}
