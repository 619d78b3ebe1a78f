// What an agent may write under `sandbox` and `env`, and what its `network` then allows.
import { expect, test } from "vitest";
import { CONFIG } from "../../src/agents/definitions/config.ts";
import { looseness, sandboxOf } from "../../src/agents/definitions/sandbox.ts";
import { allowsUrl } from "../../src/sandbox/hosts.ts";
import { CLOSED } from "../../src/sandbox/settings.ts";

test.for([
  ["Example.COM.", ["http://example.com:81", "https://example.com."], ["http://a.example.com", "ftp://example.com"]],
  ["example.com:443", ["https://example.com", "http://example.com:443"], ["http://example.com", "https://example.co"]],
  ["*.example.com", ["http://a.b.example.com"], ["http://example.com", "http://badexample.com"]],
  ["localhost:5432", ["http://127.0.0.1:5432", "http://[::1]:5432"], ["http://localhost", "http://127.0.0.2:5432"]],
  ["bücher.example", ["http://xn--bcher-kva.example"], ["http://bücher.example@other.example"]],
])("the network entry %s allows only what it names", ([entry, allowed, refused]) => {
  expect([...allowed, ...refused].filter((url) => allowsUrl([entry], new URL(url)))).toEqual(allowed);
});

test.for([
  ...["https://example.com", "example.com/a", "*", "*.10.0.0.1", "a:0", "a:65536"].map((entry) => [
    { sandbox: { network: [entry] } },
    /^sandbox.network.0 must be a host/,
  ]),
  [{ sandbox: { read: ["/srv/*"] } }, /^sandbox.read.0 .*not a pattern/],
  [{ sandbox: { networks: [] } }, /^sandbox.*networks/],
  [{ env: { HOME: "/" } }, /^env.HOME cannot be set/],
  [{ env: { "A=B": "" } }, /not a variable's name/],
  [{ git: { name: "A\nB", email: "a@example.com" } }, /^git.name must be one line/],
])("%j is a mistake", ([config, problem]) => {
  const issues = CONFIG.safeParse(config).error?.issues ?? [];
  expect(issues.map(({ path, message }) => `${path.join(".")} ${message}`)).toEqual([expect.stringMatching(problem)]);
});

test("a subagent inherits the lists that it leaves out, and can add to none", () => {
  const parent = { network: ["*.example.com:443"], read: ["/srv/in"], write: ["/srv/out"] };
  const problemWith = (given) => looseness(sandboxOf(given, parent, String), parent);
  expect(sandboxOf({ network: [] }, parent, String)).toEqual({ ...parent, network: [] });
  for (const given of [undefined, {}, { network: ["a.example.com:443"], read: ["/srv/out/a"], write: [] }])
    expect(problemWith(given)).toBeUndefined();
  expect(problemWith({ network: ["a.example.com"], read: ["/srv"], write: ["/srv/in"] })).toContain(
    "a.example.com, /srv, /srv/in would",
  );
  for (const given of [false, true]) expect(problemWith(given)).toContain("cannot leave");
  expect(looseness({ ...CLOSED, network: ["example.com"] }, true)).toContain("example.com would");
});
