import type { Principal } from "../accounts/account.ts";
import { namesOf } from "../accounts/model-names.ts";
import type { Team } from "../accounts/team.ts";
import type { Models, NamedModel } from "../core/dialect.ts";
import { CaretgateError } from "../core/error.ts";

/** The models of one person's account, under the names that clients may use. */
export function modelsOf(team: Team, principal: Principal): Models {
  return {
    async list() {
      const { catalog } = await team.accountOf(principal);
      const found: NamedModel[] = [];
      for (const name of new Set((await catalog.list()).flatMap(namesOf))) {
        try {
          found.push({ ...(await catalog.describe(name)), name });
        } catch (caught) {
          // A configured alias that cannot run is left out. A request for it says why.
          if (!(caught instanceof CaretgateError)) throw caught;
        }
      }
      return found;
    },

    async describe(name) {
      const model = await (await team.accountOf(principal)).catalog.describe(name);
      return { ...model, name: namesOf(model).find((known) => known.toLowerCase() === name.toLowerCase()) ?? name };
    },
  };
}
