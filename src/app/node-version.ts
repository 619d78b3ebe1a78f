// Runs on old versions of Node, so it imports nothing and uses no recent syntax.

export const NODE_REQUIREMENT = "Node 22.18 or later (with Node-API 10)";
export const RECOMMENDED_NODE = 24;

/** Below Node-API 10, which early releases of Node 23 also lack, Cursor's SDK crashes the process. */
export function isSupportedNode(versions: { readonly node: string; readonly napi?: string | undefined }): boolean {
  const [major = 0, minor = 0] = versions.node.split(".").map(Number);
  return (major > 22 || (major === 22 && minor >= 18)) && Number(versions.napi) >= 10;
}
