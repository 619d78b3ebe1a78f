import { expect, test } from "vitest";
import { targetOf } from "../../src/cli/launch/offer.ts";

test("a picker offers the account's models, and no hosted agent", async () => {
  const source = {
    names: async () => ["default", "agent/maintainer", "composer"],
    idOf: async () => undefined,
    describe: async (name: string) => ({ displayName: name, contextWindow: 200_000, parameters: [] }),
  };
  const { models } = await targetOf("http://127.0.0.1:4747", source, { model: "composer" });
  expect(models.map(({ name }) => name)).toEqual(["composer", "auto"]);
});
