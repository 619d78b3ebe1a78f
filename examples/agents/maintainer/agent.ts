import { defineAgent } from "caretgate";

const repositories = process.env.MAINTAINER_REPOSITORIES;

export default defineAgent({
  description: "Keeps a repository's dependencies safe, its tests passing and its docs true.",
  // A request may name any checkout in this folder as its workspace. Otherwise it gets a private one.
  workspaceRoots: repositories ? [repositories] : [],
  // The tests and install scripts that it runs see its workspace and the registry, and nothing else of yours.
  sandbox: { network: ["registry.npmjs.org"] },
  git: { name: "Maintainer", email: "maintainer@example.com" },
  limits: { maxToolCalls: 200 },
});
