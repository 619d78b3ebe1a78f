import { type Flags, loadSettings } from "../../app/settings/load.ts";
import type { Model } from "../../core/backend.ts";
import { chooseVariant, formatParameters, isFast } from "../../core/variants.ts";
import { commandWithSettings } from "../command.ts";
import { columns } from "../output/columns.ts";
import { offerSignIn } from "../sign-in.ts";

export const models = commandWithSettings("models", ["backend", "http1", "demo"])
  .description("list the models that your account can use")
  .action(async (flags: Flags) => {
    const settings = loadSettings(flags);
    await offerSignIn(settings);
    const { openUpstream } = await import("../../app/upstream.ts");
    const upstream = await openUpstream(settings);
    try {
      const priceCell = async (model: Model): Promise<string> => {
        const price = await upstream.prices.of(
          model.id,
          isFast({ parameters: chooseVariant(model, { parameters: {} }) }),
        );
        const rates = price?.ratesAt(0);
        return rates ? `${rates.input}/${rates.output}` : "unknown";
      };
      const rows = (await upstream.catalog.list()).map(async (model) => [
        model.id,
        model.displayName,
        model.contextWindow.toLocaleString("en"),
        model.aliases.join(", "),
        model.parameters.map(({ id, values }) => `${id}=${values.join("|")}`).join(", "),
        formatParameters(chooseVariant(model, { parameters: {} })),
        await priceCell(model),
      ]);
      console.log(
        columns([
          ["MODEL", "NAME", "CONTEXT", "ALIASES", "PARAMETERS", "DEFAULT", "$/M IN/OUT"],
          ...(await Promise.all(rows)),
        ]),
      );
    } finally {
      await upstream.close();
    }
  });
