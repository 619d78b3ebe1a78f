import { expect, test } from "vitest";
import { storeSuite } from "../store/suite.ts";
import { usePostgres } from "./postgres.ts";

const { newDatabase, log } = await usePostgres();
const open = storeSuite(async () => ({ url: await newDatabase() }));

test("many nodes can migrate an empty database at the same moment", async () => {
  const url = await newDatabase();
  const stores = await Promise.all(Array.from({ length: 8 }, () => open({ url })));
  expect(await stores[0].users.list()).toEqual([]);
});

test("two nodes that write to the same chains never deadlock", async () => {
  const url = await newDatabase();
  const stores = [await open({ url }), await open({ url })];
  for (let chain = 0; chain < 8; chain++) await stores[0].archive("a").put(`c${chain}`, undefined, {});
  const client = async (_, n) => {
    const archive = stores[n % 2].archive("a");
    for (let round = 0; round < 10; round++) {
      const root = `c${(n * 3 + round * (n + 1)) % 8}`;
      await archive.chain(root);
      await archive.put(`r${n}-${round}`, root, {}, { tools: "x".repeat(1000) });
    }
  };
  await Promise.all(Array.from({ length: 32 }, client));
  expect(await stores[1].db.selectFrom("responses").select("id").execute()).toHaveLength(328);
  // A write that loses a deadlock is tried again, so only the server knows.
  expect(log()).not.toContain("deadlock");
});
