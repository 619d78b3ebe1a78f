import { describe, expect, test } from "vitest";
import { PAGES, SOURCES } from "../support/pages.ts";
import type { Can, Rig } from "./rig.ts";

/** What every backend must do about Cursor's web search. */
export function searchContract(rig: Rig, can: Can) {
  describe("a web search", () => {
    test("is reported in its place, with what the route shows and no more", async () => {
      const { events, seen } = await rig.play(
        async (run) => {
          run.text("Looking.");
          await run.search("tides", PAGES);
          run.reportsStepUsage = false;
          run.text("Again.");
          await run.search("tides", PAGES, { asLinks: true });
          run.text("Done.");
        },
        { webSearch: true },
      );
      const known = { query: "tides", sources: SOURCES };
      const search = { type: "search", ...Object.fromEntries(can.showOfSearch.map((key) => [key, known[key]])) };
      const shown = events.filter(({ type }) => ["text", "search", "refusal"].includes(type));
      expect(shown.map((event) => event.text ?? event)).toEqual(["Looking.", search, "Again.", search, "Done."]);
      expect(seen.shown).toContain("14:02");
      expect(seen.headers["x-cursor-agent-allowed-tools"] ?? "").not.toContain("fetch");
    });

    test("does not run unless it is allowed", async () => {
      const { all, seen } = await rig.play((run) => run.search("tides", PAGES));
      expect(all("search")).toEqual([]);
      expect(seen.shown).not.toContain("14:02");
    });

    test("is not made up from a built-in tool that was refused", async () => {
      const { all } = await rig.play(
        async (run) => {
          run.listCalls(1);
          await run.builtin("shell", { command: "true" });
          run.text("No.");
        },
        { webSearch: true },
      );
      expect([all("search").length, all("refusal").length]).toEqual([0, 1]);
    });
  });
}
