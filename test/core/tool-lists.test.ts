import { expect, test, vi } from "vitest";
import { oncePerList, sharedList } from "../../src/core/tool-lists.ts";

const list = (description, type = "string") => [
  { name: "read", description, inputSchema: { properties: { path: { type } } } },
];

test("equal lists of tools become one, and lists that differ anywhere stay apart", () => {
  const first = sharedList(list("Reads."));
  expect(sharedList(list("Reads."))).toBe(first);
  expect(sharedList(list("Reads!"))).toEqual(list("Reads!"));
  expect(sharedList(list("Reads.", "number"))).toEqual(list("Reads.", "number"));
});

test("lists that keep changing are not all kept", () => {
  const large = (index) => list(`${index}`.padEnd(500_000));
  const first = sharedList(large(0));
  for (let index = 1; index <= 8; index++) sharedList(large(index));
  expect(sharedList(large(0))).not.toBe(first);
});

test("work on a shared list is done once", () => {
  const count = vi.fn((tools) => tools.length - 1);
  const remembered = oncePerList(count);
  expect([1, 2, 3].map(() => remembered(sharedList(list("Counted."))))).toEqual([0, 0, 0]);
  expect(count).toHaveBeenCalledTimes(1);
});
