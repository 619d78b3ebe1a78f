import * as fc from "fast-check";
import { expect, test } from "vitest";
import { piecesOf } from "../../src/channels/wording.ts";

test("a code block that is cut is closed, and opened again", () => {
  const pieces = piecesOf("Look:\n```js\nconst a = 1;\nconst b = 2;\n```\nDone.", 30);
  expect(pieces.map(({ text }) => text)).toEqual(["Look:\n```js\nconst a = 1;\n```", "```\nconst b = 2;\n```\nDone."]);
});

test("pieces lose nothing but white space, split no character, and stay as they are when the text grows", () => {
  const text = fc.string({ unit: fc.constantFrom("a", "b", " ", "\n", "😀"), maxLength: 80, size: "max" });
  fc.assert(
    fc.property(text, text, (start, more) => {
      const [before, after] = [piecesOf(start, 10), piecesOf(start + more, 10)];
      const shown = before.map((piece) => piece.text);
      expect(shown.join("").replace(/\s/g, "")).toBe(start.replace(/\s/g, ""));
      expect(shown.filter((piece) => !piece.isWellFormed() || piece.length > 10)).toEqual([]);
      expect(after.slice(0, Math.max(0, before.length - 1))).toEqual(before.slice(0, -1));
    }),
    { seed: 1, numRuns: 100 },
  );
});
