import { expect, test } from "vitest";
import { createSdkBackend } from "../../src/backends/sdk/index.ts";
import { backendContract } from "../backends/contract.ts";
import { tool, useRig } from "../backends/rig.ts";

const rig = useRig((options) => createSdkBackend({ ...options, http1: true }), { http2: false });

backendContract(rig, { showOfSearch: [] });

test("a tool loop completes on a network that carries only HTTP/1.1", async () => {
  const script = async (run) => run.text((await run.call([{ name: "a" }]))[0].text);
  expect(await rig.play(script, { tools: [tool("a")] })).toMatchObject({
    text: "Did a.",
    seen: { transport: "http1" },
  });
});
