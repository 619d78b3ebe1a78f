/** Carries items from code that pushes to one reader that pulls. The writer bounds what it leaves unread. */
export class Channel<T> implements AsyncIterableIterator<T> {
  #unread: T[] = [];
  #position = 0;
  #closed = false;
  #waiting: ((result: IteratorResult<T, undefined>) => void) | undefined;

  get closed(): boolean {
    return this.#closed;
  }

  /** Does nothing once the channel is closed. */
  push(item: T): void {
    if (this.#closed) return;
    const waiting = this.#waiting;
    this.#waiting = undefined;
    if (waiting) waiting({ done: false, value: item });
    else this.#unread.push(item);
  }

  /** Pushes the last item. Only the first call counts. */
  close(last: T): void {
    this.push(last);
    this.#closed = true;
  }

  next(): Promise<IteratorResult<T, undefined>> {
    if (this.#position < this.#unread.length) {
      const value = this.#unread[this.#position++] as T;
      if (this.#position === this.#unread.length) {
        this.#unread = [];
        this.#position = 0;
      }
      return Promise.resolve({ done: false, value });
    }
    if (this.#closed) return Promise.resolve({ done: true, value: undefined });
    return new Promise((resolve) => {
      this.#waiting = resolve;
    });
  }

  /** Leaving a loop early does not close the channel: a later loop goes on from the same place. */
  [Symbol.asyncIterator](): this {
    return this;
  }
}
