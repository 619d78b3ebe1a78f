import { createParser } from "eventsource-parser";
import { useEffect, useReducer, useRef, useState, useSyncExternalStore } from "react";
import type { EventPage, SessionEvent } from "../../src/core/session.ts";
import { request, requestJson } from "../lib/api.ts";
import { isNotFound, refresh } from "../lib/queries.ts";
import { EMPTY, extended, type Transcript } from "./transcript.ts";

const RECONNECT_MS = 1000;
const PAGE_EVENTS = 500;

export interface LiveTranscript extends Transcript {
  readonly isDisconnected: boolean;
  /** The first event that has been read, if there are any before it. */
  readonly earliest: SessionEvent | undefined;
  /** Reads the page before that event, and gives the function that shows it. */
  readEarlier(): Promise<() => void>;
}

/** The part of a log that has been read, which always runs to its end. */
interface Read {
  readonly events: readonly SessionEvent[];
  readonly transcript: Transcript;
}

/**
 * Reads the last page of a session's log, follows it from there, and takes up again from the last event that it saw.
 * A hidden tab lets go of its stream, since a browser opens only six connections to a host.
 */
export function useTranscript(id: string): LiveTranscript {
  const [{ events, transcript }, add] = useReducer(joined, { events: [], transcript: EMPTY });
  const [isDisconnected, setDisconnected] = useState(false);
  const isHidden = useSyncExternalStore(onVisibilityChange, () => document.hidden);
  const seen = useRef<number>(undefined);
  const path = `/v1/sessions/${id}/events`;

  useEffect(() => {
    if (isHidden) return;
    const stop = new AbortController();
    const { signal } = stop;

    function take(batch: readonly SessionEvent[]): void {
      signal.throwIfAborted();
      seen.current = batch.at(-1)?.seq ?? 0;
      add(batch);
    }

    async function read(): Promise<void> {
      if (seen.current === undefined)
        take((await requestJson<EventPage>("GET", `${path}?tail=true&limit=${PAGE_EVENTS}`, { signal })).events);
      const response = await request("GET", `${path}?after=${seen.current}`, { accept: "text/event-stream", signal });
      setDisconnected(false);
      for await (const batch of batches(response)) take(batch);
    }

    async function follow(): Promise<void> {
      while (!signal.aborted) {
        // However else the stream ends, the remedy is the same.
        if (await read().catch(isNotFound)) return refresh();
        if (!signal.aborted) setDisconnected(true);
        await new Promise((resolve) => setTimeout(resolve, RECONNECT_MS));
      }
    }

    void follow();
    return () => stop.abort();
  }, [path, isHidden]);

  const [first] = events;
  return {
    ...transcript,
    isDisconnected,
    earliest: first && first.seq > 1 ? first : undefined,
    async readEarlier() {
      const page = await requestJson<EventPage>("GET", `${path}?before=${first?.seq}&limit=${PAGE_EVENTS}`);
      return () => add(page.events);
    },
  };
}

/** Adds events at whichever end they belong. Earlier ones can change how later ones read, so all are folded again. */
function joined({ events, transcript }: Read, batch: readonly SessionEvent[]): Read {
  const isEarlier = (batch[0]?.seq ?? Number.NaN) < (events[0]?.seq ?? 0);
  const all = isEarlier ? [...batch, ...events] : [...events, ...batch];
  return { events: all, transcript: isEarlier ? extended(EMPTY, all) : extended(transcript, batch) };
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
