import { finished, type Readable, Transform } from "node:stream";
import { getHeapStatistics } from "node:v8";
import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { parseJson } from "../../core/input/json.ts";
import { BodyBudget, type Claim, LARGE_BYTES } from "./body-budget.ts";
import { decompress } from "./encodings.ts";

declare module "fastify" {
  interface FastifyContextConfig {
    /** Whether the route is given its body unparsed. */
    keepsBytes?: boolean;
  }
}

/**
 * The budget for large bodies, as a part of the heap. It is small, since handling a body takes several times its size.
 */
const SHARE_OF_HEAP = 1 / 8;

/** Takes room in the budget for a body of this size, and returns what gives it back. Throws if there is none. */
export type HoldBody = (bytes: number) => () => void;

/**
 * Reads every body as JSON, whatever it is labelled: `curl -d` calls it a form. Limits apply once it is decompressed,
 * and large ones share a budget, from when they are announced or begin to arrive until they have been answered.
 */
export function readBodies(
  app: FastifyInstance,
  budgetBytes = getHeapStatistics().heap_size_limit * SHARE_OF_HEAP,
): HoldBody {
  const budget = new BodyBudget(budgetBytes);
  const claims = new WeakMap<FastifyRequest, Claim>();
  function claimOf(request: FastifyRequest, reply: FastifyReply): Claim {
    let claim = claims.get(request);
    if (!claim) {
      claim = budget.claim();
      claims.set(request, claim);
      finished(reply.raw, claim.release);
    }
    return claim;
  }

  app.addHook("preParsing", (request, reply, payload, done) => {
    if (request.headers["transfer-encoding"]) return done(null, counted(payload, claimOf(request, reply)));
    const size = Number(request.headers["content-length"]);
    // One that is over the limit is about to be refused for that, which says more.
    if (size >= LARGE_BYTES && size <= request.routeOptions.bodyLimit) claimOf(request, reply).growTo(size);
    done(null, payload);
  });
  app.removeAllContentTypeParsers();
  app.addContentTypeParser("*", { parseAs: "buffer" }, (request, bytes: Buffer, done) => {
    const encoding = request.headers["content-encoding"]?.toLowerCase();
    if (!encoding || encoding === "identity" || bytes.length === 0) return done(null, bytes);
    decompress(bytes, encoding, request.routeOptions.bodyLimit).then((plain) => done(null, plain), done);
  });
  app.addHook("preValidation", (request, reply, done) => {
    const bytes = request.body as Buffer | undefined;
    const size = bytes?.length ?? 0;
    if (size >= LARGE_BYTES) claimOf(request, reply).growTo(size);
    if (!request.routeOptions.config.keepsBytes)
      request.body = size === 0 ? undefined : parseJson(new TextDecoder().decode(bytes));
    done();
  });
  return (bytes) => {
    const { growTo, release } = budget.claim();
    growTo(bytes);
    return release;
  };
}

/** For a body of unknown length. Once it has been refused, the rest is read and dropped. */
function counted(payload: Readable, claim: Claim): Readable {
  let size = 0;
  const counter = new Transform({
    transform(chunk: Buffer, _encoding, done) {
      size += chunk.length;
      try {
        claim.growTo(size);
      } catch (caught) {
        payload.unpipe(counter).resume();
        return done(caught as Error);
      }
      done(null, chunk);
    },
  });
  // Nothing else listens for errors once the body has been found too large.
  counter.on("error", () => {});
  return payload.on("error", (error) => counter.destroy(error)).pipe(counter);
}
