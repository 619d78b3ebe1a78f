import { hash } from "node:crypto";
import type { Tool } from "../../core/transcript.ts";
import { freeFormTool } from "../common/free-form.ts";
import { checkToolSize, NO_ARGUMENTS } from "../common/parse.ts";
import { isSearchTool } from "../common/search.ts";
import type { DeclaredTool } from "./schema.ts";

/** A tool as the client knows it. */
export interface Origin {
  readonly type: "function" | "custom" | "tool_search";
  readonly name: string;
  readonly namespace?: string | null | undefined;
}

export const TOOL_SEARCH = { type: "tool_search", name: "tool_search" } as const;

/** Presents every kind of tool that a client runs as a plain function with a flat name, and knows the way back. */
export class Toolbox {
  /** The kinds of tool that were declared, and that nobody here can run. */
  readonly hosted = new Set<string>();
  /** The options of the web search tool, if that was declared. */
  searchOptions: readonly string[] | undefined;
  readonly #entries = new Map<string, { readonly tool: Tool; readonly origin: Origin }>();
  #described = 0;

  get tools(): readonly Tool[] {
    return Array.from(this.#entries.values(), ({ tool }) => tool);
  }

  /** A later declaration of a tool replaces an earlier one. Returns the flat names of what was declared. */
  declare(tools: readonly DeclaredTool[], namespace?: { name: string; description?: string | null }): string[] {
    return tools.flatMap((tool) => {
      if (tool.type === "hosted") {
        if (isSearchTool(tool.kind)) this.searchOptions = tool.searchOptions;
        else this.hosted.add(tool.kind);
        return [];
      }
      if (tool.type === "namespace") return this.declare(tool.tools, tool);
      const origin =
        tool.type === "tool_search" ? TOOL_SEARCH : { type: tool.type, name: tool.name, namespace: namespace?.name };
      const name = this.nameOf(origin);
      // A namespace's description is repeated for each of its tools, so a small request can describe a vast one.
      this.#described += (tool.description?.length ?? 0) + (namespace?.description?.length ?? 0);
      checkToolSize(this.#described);
      const description = [tool.description, namespace?.description].filter(Boolean).join("\n\n");
      const flat =
        tool.type === "custom"
          ? freeFormTool(name, description, tool.format)
          : { name, description, inputSchema: tool.parameters ?? NO_ARGUMENTS };
      this.#entries.set(name, { tool: flat, origin });
      return [name];
    });
  }

  /** The flat name, which differs for any two tools that the client tells apart. */
  nameOf({ name, namespace }: Omit<Origin, "type">): string {
    const flat = namespace ? `${namespace.replace(/__$/, "")}__${name}` : name;
    const holder = this.#entries.get(flat)?.origin;
    const isFree = !holder || (holder.name === name && (holder.namespace || "") === (namespace || ""));
    return isFree ? flat : `${flat}_${hash("sha256", JSON.stringify([namespace || "", name])).slice(0, 8)}`;
  }

  originOf(flatName: string): Origin {
    return this.#entries.get(flatName)?.origin ?? { type: "function", name: flatName };
  }
}
