import { useGateway } from "../support/gateway.ts";
import { liveHabitsSuite } from "./live-habits.ts";

liveHabitsSuite(await useGateway());
