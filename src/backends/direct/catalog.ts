import type { MessageInitShape } from "@bufbuild/protobuf";
import { z } from "zod";
import type { Model, ModelChoice } from "../../core/backend.ts";
import { CaretgateError } from "../../core/error.ts";
import type { RequestedModelSchema } from "../../wire/gen/agent/v1/service_pb.ts";
import { toModel, toSettings, withAuto } from "../cursor/catalog.ts";
import type { Account } from "./account.ts";

const list = <T>(item: z.ZodType<T>): z.ZodType<T[]> =>
  z
    .array(item)
    .nullish()
    .transform((items) => items ?? []);

const Variant = z.object({
  params: list(z.object({ id: z.string(), value: z.string() })),
  isDefault: z.boolean().nullish(),
  isMaxMode: z.boolean().nullish(),
});
const Item = z.object({
  id: z.string(),
  displayName: z.string().nullish(),
  aliases: list(z.string()),
  parameters: list(z.object({ id: z.string(), values: list(z.object({ value: z.string() })) })),
  variants: list(Variant),
});
const Listing = z.object({ items: list(Item) });

/** The models of Cursor's public API, which lists their parameters. The agent service's own list does not. */
export class Catalog {
  readonly #account: Account;
  #variants = new Map<string, readonly z.infer<typeof Variant>[]>();

  constructor(account: Account) {
    this.#account = account;
  }

  async fetch(): Promise<readonly Model[]> {
    const { items } = await this.#account.get("/v1/models", Listing);
    if (items.length === 0) throw new CaretgateError("unavailable", "Cursor did not send its list of models.");
    this.#variants = new Map(items.map(({ id, variants }) => [id, variants]));
    return withAuto(items.map(toModel));
  }

  /** Max mode costs more, so it is on only if the chosen variant cannot run without it. */
  request({ model, parameters }: ModelChoice): MessageInitShape<typeof RequestedModelSchema> {
    const fitting = (this.#variants.get(model.id) ?? []).filter(({ params }) =>
      params.every(({ id, value }) => parameters[id] === value),
    );
    const maxMode = fitting.length > 0 && fitting.every(({ isMaxMode }) => isMaxMode);
    return { modelId: model.id, parameters: toSettings(parameters), maxMode };
  }
}
