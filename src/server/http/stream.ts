export interface StreamTiming {
  /** How long the headers may wait for the first output. */
  readonly holdMs: number;
  readonly keepAliveMs: number;
}

const STREAM_TIMING: StreamTiming = { holdMs: 60_000, keepAliveMs: 10_000 };

export interface Frames {
  readonly contentType?: string | undefined;
  open(): string;
  keepAlive(): string;
}

/** One response's events. They begin as late as they can, so that an early failure keeps its HTTP status. */
export abstract class Stream {
  /** Begins the stream, and then keeps it alive. Sending refreshes it, and ending clears it. */
  protected timer: NodeJS.Timeout;
  protected readonly frames: Frames;
  readonly #keepAliveMs: number;
  #begun = false;

  constructor(frames: Frames, { holdMs, keepAliveMs } = STREAM_TIMING) {
    this.frames = frames;
    this.#keepAliveMs = keepAliveMs;
    this.timer = setTimeout(() => this.begin(), holdMs);
  }

  get begun(): boolean {
    return this.#begun;
  }

  /** Sends any headers and the opening events, unless that has been done. */
  begin(): void {
    if (this.#begun) return;
    this.#begun = true;
    this.sendHeaders?.();
    clearTimeout(this.timer);
    this.timer = setInterval(() => {
      if (!this.isBehind) void this.write(this.frames.keepAlive());
    }, this.#keepAliveMs);
    void this.write(this.frames.open());
  }

  /** Returns a promise only if the client is behind. It resolves when the client has caught up, or left. */
  abstract write(events: string): Promise<void> | undefined;
  abstract end(events?: string): void;
  protected abstract get isBehind(): boolean;
  protected sendHeaders?(): void;
}
