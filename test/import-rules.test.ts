import { copyFileSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { execa } from "execa";
import { beforeAll, expect, test } from "vitest";
import { ROOT, scratchDir } from "./support/command.ts";

const CASES = [
  ["core", "./error.ts", "allows"],
  ["core", "zod", "allows"],
  ["core", "../gateway/gateway.ts", "refuses"],
  ["core", "../wire/gen/agent/v1/service_pb.ts", "refuses"],
  ["dialects/chat", "./schema.ts", "allows"],
  ["dialects/chat/nested", "../schema.ts", "allows"],
  ["dialects/chat", "../common/sse.ts", "allows"],
  ["dialects/chat", "../../core/error.ts", "allows"],
  ["dialects/chat", "../responses/index.ts", "refuses"],
  ["dialects/chat", "../../backends/sdk/index.ts", "refuses"],
  ["server", "../dialects/chat/index.ts", "refuses"],
  ["server", "../dialects/common/wire.ts", "allows"],
  ["dialects/common", "../chat/index.ts", "refuses"],
  ["backends/sdk", "../cursor/errors.ts", "allows"],
  ["backends/sdk", "../../core/error.ts", "allows"],
  ["backends/sdk", "../../wire/gen/agent/v1/service_pb.ts", "allows"],
  ["backends/sdk", "../direct/index.ts", "refuses"],
  ["backends/sdk", "../../dialects/common/sse.ts", "refuses"],
  ["backends/cursor", "../sdk/index.ts", "refuses"],
  ["server", "../gateway/gateway.ts", "allows"],
  ["gateway", "../backends/sdk/index.ts", "refuses"],
  ["server/routes", "../../simulator/index.ts", "refuses"],
  ["agents/folder", "../../backends/sdk/index.ts", "refuses"],
  ["store", "../cli/wiring.ts", "refuses"],
  ["core/turn", "../async/channel.ts", "allows"],
  ["core/turn", "../../runs/runs.ts", "refuses"],
  ["agents/execution", "../../gateway/gateway.ts", "refuses"],
  ["agents/execution", "../../runs/runs.ts", "allows"],
  ["gateway", "../agents/host.ts", "refuses"],
  ["runs", "../gateway/gateway.ts", "refuses"],
  ["accounts", "../runs/runs.ts", "refuses"],
  ["server", "../app/wiring.ts", "refuses"],
  ["app", "../cli/main.ts", "refuses"],
  ["simulator", "../backends/sdk/index.ts", "refuses"],
  ["app", "../backends/sdk/index.ts", "allows"],
].map(([folder, specifier, verdict], index) => ({ folder, specifier, verdict, file: `src/${folder}/case${index}.ts` }));

let report: string;

beforeAll(async () => {
  const project = scratchDir();
  copyFileSync(join(ROOT, "biome.json"), join(project, "biome.json"));
  for (const { file, specifier } of CASES) {
    mkdirSync(dirname(join(project, file)), { recursive: true });
    writeFileSync(join(project, file), `export { thing } from "${specifier}";\n`);
  }
  for (const [name, other] of ["ab", "ba"]) {
    writeFileSync(
      join(project, `src/server/${name}.ts`),
      `import type { T } from "./${other}.ts";\nexport type U = T;\n`,
    );
  }
  const lint = execa({ cwd: project, preferLocal: true, localDir: ROOT, reject: false });
  ({ stdout: report } = await lint`biome lint --vcs-enabled=false --reporter=github src`);
});

test.for(CASES)("the linter $verdict $specifier in $folder", ({ file, verdict }) => {
  const refused = report.split("\n").some((line) => line.includes("noRestrictedImports") && line.includes(file));
  expect(refused ? "refuses" : "allows").toBe(verdict);
});

test("the linter refuses files that import each other, even for types alone", () => {
  expect(report).toMatch(/noImportCycles.*server\/a\.ts/);
});
