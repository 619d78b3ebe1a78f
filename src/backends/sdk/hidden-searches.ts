import type { InteractionUpdate } from "@cursor/sdk";

/**
 * Finds the web searches of a run that has no tools. The SDK counts such a call and shows nothing else of it. A run with
 * tools cannot be read in this way, since a look-up of those is hidden too.
 */
export class HiddenSearches {
  #counted = 0;
  #shown = 0;

  /** Says whether a step that searched was over before this update. A count may be too high, so it stands for one search. */
  precede(update: InteractionUpdate): boolean {
    switch (update.type) {
      case "tool-requests-listed": {
        const searched = this.#counted > 0 && this.#endStep();
        this.#counted = update.callCount;
        return searched;
      }
      case "tool-call-started":
        this.#shown++;
        return false;
      case "text-delta":
      case "thinking-delta":
        return this.#counted > 0 && this.#endStep();
      case "model-call-completed":
      case "turn-ended":
        return this.#endStep();
      default:
        return false;
    }
  }

  #endStep(): boolean {
    const searched = this.#counted > this.#shown;
    this.#counted = this.#shown = 0;
    return searched;
  }
}
