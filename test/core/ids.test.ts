import { expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { isId, newConversationId, newRequestId } from "../../src/core/ids.ts";

test.each([newRequestId, newConversationId])("%o sorts by time, and is unique within a millisecond", (newId) => {
  onTestFinished(() => vi.useRealTimers());
  const ids = [0xfff, 0x1000, 0x1001, Date.UTC(2030, 0), Date.UTC(2200, 0)].map((time) => {
    vi.setSystemTime(time);
    return newId();
  });
  expect(ids.toSorted()).toEqual(ids);
  expect(new Set(Array.from({ length: 1000 }, newId)).size).toBe(1000);
});

test("a request's id is accepted by other nodes, and a conversation's is a UUID", () => {
  expect(isId(newRequestId())).toBe(true);
  expect(z.uuidv7().safeParse(newConversationId()).success).toBe(true);
});
