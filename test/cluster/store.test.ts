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

test("two nodes that write to the same conversations, in opposite orders, never deadlock", async () => {
  const url = await newDatabase();
  const stores = [await open({ url }), await open({ url })];
  const chats = Array.from({ length: 8 }, (_, n) => `c${n}`);
  const save = (store, conversation, digest) =>
    store
      .checkpoints("one")
      .save("a", { digest, system: "s", conversation, tokens: 1 }, { state: Uint8Array.of(1), blobs: new Map() });
  for (let round = 0; round < 10; round++) {
    await Promise.all([
      ...chats.map((chat) => save(stores[0], chat, `${chat}-${round}-0`)),
      ...chats.toReversed().map((chat) => save(stores[1], chat, `${chat}-${round}-1`)),
    ]);
  }
  expect(await stores[1].db.selectFrom("checkpoints").select("digest").execute()).toHaveLength(160);
  // A write that loses a deadlock is tried again, so only the server knows.
  expect(log()).not.toContain("deadlock");
});
