import type { ClientContext, SessionConfigOption } from "@agentclientprotocol/sdk";
import { z } from "zod";
import type { Model, ModelChoice } from "../../core/backend.ts";
import { CaretgateError } from "../../core/error.ts";
import { chooseVariant } from "../../core/variants.ts";
import { withAuto } from "../cursor/catalog.ts";

const Choice = z.object({ value: z.string(), name: z.string() });
const Select = z.object({
  id: z.string(),
  category: z.string().nullish(),
  currentValue: z.string(),
  options: z
    .array(z.union([Choice, z.object({ options: z.array(Choice) }).transform((group) => group.options)]))
    .transform((choices) => choices.flat()),
});
type Select = z.infer<typeof Select>;

const Listing = z.object({ models: z.array(Choice.extend({ configOptions: z.array(z.unknown()).nullish() })).min(1) });

/** Stands for the one model of an agent that offers no choice. */
const ONLY_MODEL = { value: "default", name: "The agent's own model" };

/** Lists and sets a session's model and its parameters, which ACP shows as options. */
export class ModelPicker {
  readonly #agent: ClientContext;
  readonly #sessionId: string;
  #options: readonly Select[];
  /** For each model, the first value of every parameter that we have set. */
  readonly #defaults = new Map<string, Map<string, string>>();

  constructor(agent: ClientContext, sessionId: string, options: readonly SessionConfigOption[] | null | undefined) {
    this.#agent = agent;
    this.#sessionId = sessionId;
    this.#options = selects(options);
  }

  /** Only Cursor's own method gives each model's parameters. Without it the models are listed bare. */
  async list(): Promise<readonly Model[]> {
    const listing = Listing.safeParse(await this.#agent.request("cursor/list_available_models", {}).catch(() => {}));
    const models: z.infer<typeof Listing>["models"] = listing.data?.models ??
      this.#options.find(isModel)?.options ?? [ONLY_MODEL];
    return withAuto(
      models.map(({ value, name, configOptions }) => ({
        id: value,
        displayName: name,
        aliases: [],
        parameters: parametersIn(selects(configOptions)),
        // The agent lists no variants, and an option's current value is only the last that anyone set.
        variants: [],
        defaults: {},
      })),
    );
  }

  async choose(choice: ModelChoice): Promise<void> {
    const { id } = choice.model;
    const picker = this.#options.find(isModel);
    if (!picker) return;
    await this.#set(picker.id, id).catch((caught: unknown) => {
      if (picker.options.some(({ value }) => value === id)) throw caught;
      throw new CaretgateError("model_not_found", `Cursor's CLI does not offer the model "${id}".`, { field: "model" });
    });

    const defaults = this.#defaults.get(id) ?? new Map<string, string>();
    this.#defaults.set(id, defaults);
    // A model that was listed bare shows its parameters only now that it is set.
    const parameters =
      choice.model.parameters.length > 0
        ? choice.parameters
        : chooseVariant({ ...choice.model, parameters: parametersIn(this.#options) }, choice.request);
    // The agent remembers a parameter, so one that an earlier turn set and this one leaves out is put back.
    const wanted = new Map([...defaults, ...Object.entries(parameters)]);
    for (const [parameter, value] of wanted) {
      const before = this.#options.find((option) => option.id === parameter)?.currentValue;
      if (before !== undefined && !defaults.has(parameter)) defaults.set(parameter, before);
      await this.#set(parameter, value);
    }
  }

  async #set(configId: string, value: string): Promise<void> {
    const reply = await this.#agent.request("session/set_config_option", {
      sessionId: this.#sessionId,
      configId,
      value,
    });
    this.#options = selects(reply.configOptions);
  }
}

function selects(options: readonly unknown[] | null | undefined): Select[] {
  return (options ?? []).flatMap((option) => Select.safeParse(option).data ?? []);
}

function isModel({ id, category }: Select): boolean {
  return (category ?? id) === "model";
}

function parametersIn(options: readonly Select[]): Model["parameters"] {
  return options
    .filter((option) => !isModel(option) && (option.category ?? option.id) !== "mode")
    .map(({ id, options }) => ({ id, values: options.map(({ value }) => value) }));
}
