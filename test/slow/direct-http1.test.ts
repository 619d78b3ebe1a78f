import { expect, test } from "vitest";
import { backendContract } from "../backends/contract.ts";
import { EXCHANGE, useDirectRig } from "../backends/direct-rig.ts";
import { tool } from "../backends/rig.ts";

const rig = useDirectRig(true, { http2: false });

backendContract(rig, { trustUnavailable: false });

test("a token that expires in mid-run is refreshed once, and the tool loop completes", async () => {
  const script = async (run) => {
    rig.simulator.expireTokens();
    const results = await run.call([{ name: "a" }, { name: "a" }]);
    run.text(results.map(({ text }) => text).join(" "));
  };
  expect(await rig.play(script, { tools: [tool("a")] })).toMatchObject({
    text: "Did a. Did a.",
    seen: { transport: "http1" },
  });
  expect(rig.simulator.requests.filter((path) => path === EXCHANGE)).toHaveLength(1);
});

test("a result that cannot be delivered fails a run that was accepted", async () => {
  const script = (run) => {
    rig.simulator.refuseNext({ path: "/aiserver.v1.BidiService/BidiAppend", status: 503 });
    return run.call([{ name: "a" }]);
  };
  const { ending } = await rig.play(script, { tools: [tool("a")] });
  expect(ending).toMatchObject({ error: { code: "unavailable" }, accepted: true });
});
