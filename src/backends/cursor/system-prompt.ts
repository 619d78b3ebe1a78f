import { Channel } from "../../core/async/channel.ts";
import type { Backend, Run, RunEvent, RunRequest } from "../../core/backend.ts";
import { NO_CUSTOM_SYSTEM_PROMPT } from "./standing.ts";

/**
 * Makes a backend send each system prompt in place of Cursor's own. Cursor enables that for each account. A run that
 * it turns down starts again in the usual way, as all later ones do, and `onRefused` is told of the first.
 */
export function withCustomSystemPrompt(backend: Backend, onRefused: () => void): Backend {
  let isRefused = false;

  function startCustom(request: RunRequest): Run {
    const events = new Channel<RunEvent>();
    let run = backend.start({ ...request, replacesSystem: true });
    let isCancelled = false;

    async function relay(mayFallBack: boolean): Promise<void> {
      for await (const event of run.events) {
        if (mayFallBack && event.type === "failed" && NO_CUSTOM_SYSTEM_PROMPT.test(event.error.message)) {
          if (!isRefused) onRefused();
          isRefused = true;
          if (isCancelled) return events.close({ type: "cancelled" });
          run = backend.start(request);
          return relay(false);
        }
        if (event.type === "completed" || event.type === "cancelled" || event.type === "failed") events.close(event);
        else events.push(event);
        mayFallBack &&= event.type === "progress" || event.type === "context";
      }
    }

    void relay(true);
    return {
      events,
      answer: (callId, result) => run.answer(callId, result),
      cancel() {
        isCancelled = true;
        run.cancel();
      },
    };
  }

  return {
    ...backend,
    start: (request) => (isRefused || request.system.trim() === "" ? backend.start(request) : startCustom(request)),
  };
}
