// Who is measured: the gateway in each dialect, and its floor. That is the relay, or else another build's gateway.
import type { Subject } from "./chat.ts";
import { chat, DIALECTS } from "./dialects.ts";
import { type GatewayOptions, type Route, type Server, startFloor, startGateway } from "./processes.ts";

export interface Setting {
  readonly route: Route;
  readonly model: Server;
  /** The folder of the build that takes the floor's place. */
  readonly against: string | undefined;
}

export interface Bench extends Setting {
  /** The floor in each dialect that it speaks, and then the gateway in each. */
  readonly subjects: readonly Subject[];
}

/** One process, in each dialect that it speaks. */
export interface Side extends AsyncDisposable {
  readonly server: Server;
  readonly subjects: readonly [Subject, ...Subject[]];
}

export type StartSide = (setting: Setting, options?: GatewayOptions) => Promise<Side>;

export const gatewaySide: StartSide = async ({ route, model }, options) => {
  const server = await startGateway(route, model, options);
  const subjects = DIALECTS.map((dialect) => ({ server, dialect, isRelay: false })) as [Subject, ...Subject[]];
  return { server, subjects, [Symbol.asyncDispose]: server[Symbol.asyncDispose] };
};

export const floorSide: StartSide = async (setting, options) => {
  if (setting.against) return gatewaySide(setting, { ...options, build: setting.against });
  const server = await startFloor(setting.route, setting.model);
  const relay = { server, dialect: chat, isRelay: true };
  return { server, subjects: [relay], [Symbol.asyncDispose]: server[Symbol.asyncDispose] };
};
