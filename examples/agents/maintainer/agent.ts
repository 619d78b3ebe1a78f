import { defineAgent } from "caretgate";

const repositories = process.env.MAINTAINER_REPOSITORIES;

export default defineAgent({
  description: "Keeps a repository's dependencies safe, its tests passing and its docs true.",
  // A request may name any checkout in this folder as its workspace. Otherwise it gets a private one.
  workspaceRoots: repositories ? [repositories] : [],
  limits: { maxToolCalls: 200 },
});
