/** The model requests that are being answered, so that a node can let them finish before it stops. */
export class Traffic {
  readonly #inFlight = new Set<Promise<unknown>>();
  #isDraining = false;

  get isDraining(): boolean {
    return this.#isDraining;
  }

  track<T>(response: Promise<T>): Promise<T> {
    this.#inFlight.add(response);
    return response.finally(() => this.#inFlight.delete(response));
  }

  /** From now on the node is not ready. Resolves when the last response has ended. */
  async drain(): Promise<void> {
    this.#isDraining = true;
    while (this.#inFlight.size > 0) await Promise.allSettled(this.#inFlight);
  }
}
