import { originOf } from "../../app/address.ts";
import { gatewayKey } from "../../app/gateway-key.ts";
import { portOf, runningGateways } from "../../app/running.ts";
import { type Flags, loadSettings } from "../../app/settings/load.ts";
import type { Settings } from "../../app/settings/table.ts";
import { commandLine } from "../../core/advice.ts";
import { failure } from "../../core/failure.ts";
import { fetchDirectly } from "../../core/proxy/http1.ts";
import { commandWithSettings } from "../command.ts";

export const openConsole = commandWithSettings("console", ["port", "host"])
  .description("open the web console of a running gateway, signed in")
  .option("--print", "only print the link")
  .action(async ({ print, ...flags }: Flags & { print?: true }) => {
    const settings = loadSettings(flags);
    const url = await findGateway(settings, flags.port !== undefined || flags.host !== undefined);

    const headers = { authorization: `Bearer ${gatewayKey(settings.dataDir).value}` };
    const response = await fetchDirectly(`${url}/console/api/tickets`, { method: "POST", headers });
    const { ticket, error } = (await response.json()) as { ticket: string; error?: { message: string } };
    if (error) throw failure(error.message);
    const link = `${url}/console/#ticket=${ticket}`;
    console.log(link);
    console.error("This link signs in once, within five minutes.");
    if (print || !process.stdout.isTTY) return;
    const { default: open } = await import("open");
    // Without a browser, the printed link will do.
    await open(link).catch(() => {});
  });

/** The data folder's gateway, on the configured port if it has several. Failing that, whichever is at that address. */
async function findGateway({ dataDir, host, port }: Settings, isAddressGiven: boolean): Promise<string> {
  const gateways = runningGateways(dataDir);
  const recorded = gateways.find((gateway) => portOf(gateway) === port) ?? gateways[0];
  if (recorded && !isAddressGiven) return recorded.url;
  const url = originOf(host, port);
  const { isGatewayAt } = await import("../launch/target.ts");
  if (await isGatewayAt(url)) return url;
  throw failure(`No gateway is running at ${url}. Start one with \`${commandLine("start")}\`.`);
}
