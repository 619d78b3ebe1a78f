import { Simulator, type SimulatorOptions } from "./simulator.ts";

export type { Script, SimulatedRun } from "./run.ts";
export type { Simulator, SimulatorOptions } from "./simulator.ts";
export type { HistoryEntry } from "./types.ts";

export function startSimulator(options: SimulatorOptions = {}): Promise<Simulator> {
  return Simulator.start(options);
}
