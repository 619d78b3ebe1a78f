export { failure, hasCode, systemFailure } from "../core/failure.ts";
