import { expect, test } from "vitest";
import { storeSuite } from "../store/suite.ts";
import { usePostgres } from "./postgres.ts";

const { newDatabase } = await usePostgres();
const open = storeSuite(async () => ({ url: await newDatabase() }));

test("many nodes can migrate an empty database at the same moment", async () => {
  const url = await newDatabase();
  const stores = await Promise.all(Array.from({ length: 8 }, () => open({ url })));
  expect(await stores[0].users.list()).toEqual([]);
});
