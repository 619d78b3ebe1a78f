import type { Model, ModelChoice } from "../../core/backend.ts";

const EFFORT_PARAMETERS = ["effort", "reasoning", "reasoning_effort"];
const EFFORTS = ["none", "minimal", "low", "medium", "high", "xhigh", "max"];

/** Makes sure that one entry answers to `auto`: Cursor's own `default` if it is listed, and otherwise the first. */
export function withAuto(models: readonly Model[]): readonly Model[] {
  if (models.some(({ id, aliases }) => id === "auto" || aliases.includes("auto"))) return models;
  const chosen = models.find(({ id }) => id === "default") ?? models[0];
  return models.map((model) => (model === chosen ? { ...model, aliases: [...model.aliases, "auto"] } : model));
}

/** The parameters to send with a model. */
export function parametersFor({ model, parameters, effort }: ModelChoice): { id: string; value: string }[] {
  const chosen = new Map<string, string>();
  for (const { id, values } of model.parameters) {
    // Left out, `fast` can default to the dearer setting.
    if (id === "fast" && values.includes("false")) chosen.set(id, "false");
    const value = effort !== undefined && EFFORT_PARAMETERS.includes(id) ? nearestEffort(effort, values) : undefined;
    if (value !== undefined) chosen.set(id, value);
  }
  for (const [id, value] of Object.entries(parameters)) chosen.set(id, value);
  return Array.from(chosen, ([id, value]) => ({ id, value }));
}

/** The model's effort nearest to the one asked for. A tie goes to the lower, unless that would switch thinking off. */
function nearestEffort(effort: string, values: readonly string[]): string | undefined {
  if (values.includes(effort)) return effort;
  const wanted = rank(effort);
  if (wanted < 0) return undefined;
  const distance = (value: string): number => Math.abs(rank(value) - wanted) + (rank(value) === 0 ? 0.5 : 0);
  return values.filter((value) => rank(value) >= 0).sort((a, b) => distance(a) - distance(b) || rank(a) - rank(b))[0];
}

function rank(effort: string): number {
  return EFFORTS.indexOf(effort.toLowerCase().replace(/^extra[-_ ]?high$/, "xhigh"));
}
