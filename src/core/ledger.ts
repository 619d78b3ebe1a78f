/** What one request, or one step of a hosted turn, cost. It holds nothing that was said. */
export interface LedgerEntry {
  readonly id: string;
  readonly at: number;
  readonly owner: string;
  readonly client: string;
  readonly model: string;
  readonly conversation: string | null;
  readonly way: string | null;
  readonly reason: string | null;
  readonly outcome: string;
  readonly first_output_ms: number | null;
  readonly duration_ms: number;
  readonly input_tokens: number;
  readonly output_tokens: number;
  readonly cache_read_tokens: number;
  readonly cache_write_tokens: number;
  readonly reasoning_tokens: number;
  readonly estimated: 0 | 1;
}

/** One day's use of one model. Input includes cache reads and writes, and output includes reasoning. */
export interface DailyUsage {
  readonly day: string;
  readonly model: string;
  readonly requests: number;
  readonly new: number;
  readonly live: number;
  readonly checkpoint: number;
  readonly rebuilt: number;
  readonly inputTokens: number;
  readonly outputTokens: number;
  readonly cacheReadTokens: number;
  readonly cacheWriteTokens: number;
  readonly reasoningTokens: number;
  /** How many of the input and output tokens are our estimates, because upstream never reported them. */
  readonly estimatedTokens: number;
}
