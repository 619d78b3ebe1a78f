import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { Deadline } from "../../src/core/async/deadline.ts";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => {
  vi.restoreAllMocks();
  vi.useRealTimers();
});

test.each([0, 9500])("a minute asleep, %i ms into a wait of 10 s, does not count", (awakeMs) => {
  const onPassed = vi.fn();
  new Deadline(10_000, onPassed);
  vi.advanceTimersByTime(awakeMs);
  const now = performance.now.bind(performance);
  vi.spyOn(performance, "now").mockImplementation(() => now() + 60_000);
  vi.advanceTimersByTime(10_000 - awakeMs);
  expect(onPassed).not.toHaveBeenCalled();
  vi.advanceTimersByTime(1000);
  expect(onPassed).toHaveBeenCalledOnce();
});
