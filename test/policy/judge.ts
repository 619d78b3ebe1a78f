import { join } from "node:path";
import { agentPolicy, loadPolicyFile } from "../../src/policy/index.ts";
import { tree } from "../support/tree.ts";

export const rules = (yaml: string) => loadPolicyFile(join(tree({ "policy.yaml": yaml }), "policy.yaml"));

/** A policy with a layer for each YAML text or set of functions, over a workspace in a data folder. */
export async function judge(layers, files = {}, options = {}) {
  const root = tree({ "data/key": "", "data/workspaces/[w]/README.md": "", "agents/bot/policy.yaml": "" });
  const workspace = tree(files, join(root, "data/workspaces/[w]"));
  const policy = agentPolicy({
    sources: await Promise.all(
      layers.map((layer) => (typeof layer === "string" ? rules(layer) : { functions: layer })),
    ),
    protectedPaths: {
      secret: [join(root, "data")],
      except: [join(root, "data/workspaces")],
      readOnly: [join(root, "agents")],
    },
    ...options,
  });
  const scene = { caller: "me", workspace };
  const verdict = (tool, args, kind = "builtin") => policy.beforeTool({ tool, args, kind }, scene);
  const action = async (tool, args = {}, kind?) => (await verdict(tool, args, kind)).action;
  return { root, workspace, policy, scene, verdict, action };
}
