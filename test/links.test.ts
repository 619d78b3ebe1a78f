import { existsSync, globSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "./support/command.ts";
import { readPage } from "./support/manual.ts";

const paths = globSync(["README.md", "examples/README.md", "docs/*.md"], { cwd: ROOT });
const pages = new Map(paths.map((path) => [path, readPage(path)]));

test("each relative link in the manual leads to a file, and to a heading if it names one", () => {
  const broken = [];
  for (const [path, { links }] of pages) {
    for (const link of links.filter((link) => !/^\w+:/.test(link))) {
      const [file, anchor] = link.split("#");
      const target = file ? join(dirname(path), file) : path;
      const isFound = anchor ? pages.get(target)?.anchors.includes(anchor) : existsSync(join(ROOT, target));
      if (!isFound) broken.push(`${path}: ${link}`);
    }
  }
  expect(broken).toEqual([]);
});

test("the README links to every page", () => {
  const { links } = pages.get("README.md");
  expect(paths.filter((path) => !links.includes(path))).toEqual(["README.md"]);
});
