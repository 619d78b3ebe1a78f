import { chmodSync, existsSync, lstatSync, readdirSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { SettingsFile } from "../../src/files/editing/settings-file.ts";
import { tree } from "../support/tree.ts";

const edit = (path: string, value: unknown) => ({ path: path.split("."), value });
const EDITS = {
  "a.json": [edit("model", "auto"), edit("env.URL", "http://x"), edit("a.b.c", { list: [1] })],
  "a.toml": [edit("model", "auto"), edit("catalog", "C:\\Zoë\\a"), edit("providers.ours", { auth: { args: ["k"] } })],
  ".env": [edit("URL", "http://x"), edit("KEY", "cg-1")],
};

const changed = (name: string, text: string | undefined) => new SettingsFile(name, text).with(EDITS[name]).text;

/** Makes the edits, lets the user change the result, and undoes the edits. */
function undone(name: string, text: string | undefined, meanwhile = (text: string) => text) {
  const paths = EDITS[name].map(({ path }) => path);
  return new SettingsFile(name, meanwhile(changed(name, text))).restored(paths, new SettingsFile(name, text)).text;
}

const JSONC = `// Mine
{
\t"theme": "dark", // at night
\t"model": /* the best */ "op\\u0075s",
\t"env": {
\t\t"EDITOR": "ed",
\t},
}
`;

const TOML = `# Mine
model   =   'gpt'  # the best
notes = """
model = "not a setting"
"""

# Servers
[providers.theirs]
model = "other"
`;

const DOTENV = `# Mine
export KEY = "google key" # mine
MY_URL=1
`;

describe("a change keeps comments, order and indentation", () => {
  test("in JSON", () => {
    expect(new SettingsFile("a.json", JSONC).with(EDITS["a.json"].slice(0, 2)).text).toBe(
      JSONC.replace('"op\\u0075s"', '"auto"').replace('"EDITOR"', '"URL": "http://x",\n\t\t"EDITOR"'),
    );
  });

  test("in TOML", () => {
    const top = TOML.replace("'gpt'", '"auto"').replace('"""\n\n', '"""\ncatalog = "C:\\\\Zoë\\\\a"\n\n');
    expect(changed("a.toml", TOML)).toBe(`${top}\n[providers.ours]\nauth = { args = ["k"] }\n`);
  });

  test("in a .env file", () => {
    expect(changed(".env", DOTENV)).toBe("# Mine\nexport KEY=cg-1 # mine\nMY_URL=1\nURL=http://x\n");
  });
});

const SAMPLES = [
  ...[JSONC, "{}", "{ }\n", '{"env":{},"a":{"b":{}}}', "{ // none\n}", '{"model":1,"model":2}', "", "\n"].map(
    (text) => ["a.json", text],
  ),
  ...[TOML, "", "\n\n", "# only this", "#:schema x\n[t]\n", "[[t]]\na = 1\n", "[providers]\nx = 1\n"].map((text) => [
    "a.toml",
    text,
  ]),
  ...["[providers.ours] # old\nx = 1\n\n[z]\n", "providers.ours = { x = 1 }\n", "  a = 1\n  b = 2\n"].map((text) => [
    "a.toml",
    text,
  ]),
  ...[DOTENV, "", "\n", "KEY=1\nKEY=2\n", "KEY=\n", 'KEY="a # b"\n', "#KEY=1\n"].map((text) => [".env", text]),
];

const SAVED_AS = {
  "as it is": (text) => text,
  "with CRLF": (text) => text.replaceAll("\n", "\r\n"),
  "with a byte order mark": (text) => `\uFEFF${text}`,
  "without its last line end": (text) => text.replace(/\n$/, ""),
  "with blank lines around it": (text) => `\n${text}\n\n`,
};

test.for(Object.keys(SAVED_AS))("a file saved %s takes the edits, and is undone byte for byte", (form) => {
  for (const [name, sample] of SAMPLES) {
    const text = SAVED_AS[form](sample);
    const after = new SettingsFile(name, changed(name, text));
    expect(
      EDITS[name].filter((edit) => !after.has(edit)),
      text,
    ).toEqual([]);
    expect(after.text.startsWith("\uFEFF"), text).toBe(text.startsWith("\uFEFF"));
    expect(undone(name, text)).toBe(text);
  }
});

test.for([
  ["a.json", JSONC],
  ["a.toml", TOML],
  [".env", DOTENV],
])("new lines in %s end as the file's do", ([name, text]) => {
  expect(changed(name, text.replaceAll("\n", "\r\n"))).toBe(changed(name, text).replaceAll("\n", "\r\n"));
});

test("any layout of a JSON document is undone byte for byte", async () => {
  const key = fc.constantFrom("model", "x", "URL", "c");
  const table = fc.dictionary(key, fc.jsonValue({ maxDepth: 1 }));
  const document = fc.record({ x: table, env: table, a: fc.record({ b: table }), model: key }, { requiredKeys: [] });
  await fc.assert(
    fc.property(document, fc.constantFrom("", " ", "    ", "\t"), (json, indent) => {
      const text = JSON.stringify(json, null, indent);
      expect(undone("a.json", text)).toBe(text);
    }),
    { seed: 1, numRuns: 100 },
  );
});

test.for([
  ["a.json", JSONC, '"dark"', '"light"'],
  ["a.json", JSONC, '"ed",', '"ed",\n\t\t"PAGER": "less", // new'],
  ["a.toml", TOML, "# Servers", "[new]\nx = 1\n\n# Servers"],
  ["a.toml", TOML, "# Mine", "# Still mine\nfirst = true"],
  [".env", DOTENV, "MY_URL=1", "MY_URL=2\nMORE=3"],
])("undoing %s keeps what the user has changed since: %#", ([name, text, from, to]) => {
  const meanwhile = (text) => text.replace(from, to);
  expect(undone(name, text, meanwhile)).toBe(meanwhile(text));
});

test("undoing keeps what the user has put in an object or after a table of ours", () => {
  const json = undone("a.json", undefined, (text) => text.replace('"http://x"', '"http://x", "MINE": 1'));
  expect(JSON.parse(json)).toEqual({ env: { MINE: 1 } });
  expect(undone("a.toml", TOML, (text) => `${text}\n[projects.x]\ntrusted = true\n`)).toBe(
    `${TOML}\n[projects.x]\ntrusted = true\n`,
  );
});

test("undoing keeps the line end of a comment that the user has put before a setting of ours", () => {
  const commented = (text) => text.replace('"env": {', '"env": { // mine');
  expect(undone("a.json", '{"env": {"A": 1}}', commented)).toMatch(/^{"env": { \/\/ mine\n *"A": 1}}$/);
});

test("undoing works after the client has written the JSON again in its own order", () => {
  const rewritten = (text) => JSON.stringify(Object.fromEntries(Object.entries(JSON.parse(text)).reverse()), null, 2);
  expect(undone("a.json", '{"x":1}', rewritten)).toBe('{\n  "x": 1\n}');
});

test.for(Object.keys(EDITS))("%s does not exist after undoing, if it did not before", (name) => {
  expect(undone(name, undefined)).toBeUndefined();
});

test.for([
  ["a.json", '{\n"a": 1\n"b": 2}', "comma expected on line 3"],
  ["a.json", "[]", "it is not a JSON object"],
  ["a.json", '{"env": "none"}', "env is not an object"],
  ["a.toml", "a = 1\nb = ", "on line 2"],
  ["a.toml", "a = 1\na = 2", "on line 2"],
  ["a.toml", "providers = { x = 1 }", "providers is written on one line"],
  ["a.toml", "[providers.ours]\n[providers.ours.auth]", "providers.ours is not defined in one place"],
  [".env", 'KEY=1\nNOTE="a\nKEY=2\n"', "KEY is written in a way that cannot be changed"],
])("%s is refused with the cause, if it holds %j", ([name, text, cause]) => {
  expect(() => changed(name, text)).toThrow(new RegExp(`^Cannot use ${name}: .*${cause}.*It has not been changed`));
});

test.for([
  ["UTF-16", Buffer.from("\uFEFFa = 1", "utf16le")],
  ["UTF-16 without a mark", Buffer.from("a = 1", "utf16le")],
  ["Latin-1", Buffer.from("# Zoë", "latin1")],
])("a file in %s is refused", ([, bytes]) => {
  expect(() => SettingsFile.read(join(tree({ "a.toml": bytes }), "a.toml"))).toThrow("Save it as UTF-8");
});

test("saving goes through a link, keeps the mode and leaves no other file", () => {
  const root = tree({ "dotfiles/a.toml": TOML });
  const [link, real] = [join(root, "a.toml"), join(root, "dotfiles/a.toml")];
  chmodSync(real, 0o640);
  symlinkSync("dotfiles/a.toml", link);
  SettingsFile.read(link).with(EDITS["a.toml"]).save();
  expect(readFileSync(real, "utf8")).toBe(changed("a.toml", TOML));
  expect([lstatSync(link).isSymbolicLink(), statSync(real).mode & 0o777]).toEqual([true, 0o640]);
  expect(readdirSync(join(root, "dotfiles"))).toEqual(["a.toml"]);

  new SettingsFile(link, undefined).save();
  expect([lstatSync(link).isSymbolicLink(), existsSync(real)]).toEqual([true, false]);
});
