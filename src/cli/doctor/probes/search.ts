import { note, type Outcome, ok, skipped } from "../finding.ts";
import { type Examination, user, wrong } from "./probe.ts";

const QUESTION = "Search the web for the latest release of Node.js. Give its version, and the address of your source.";

export async function webSearch({ scratch, subject }: Examination): Promise<Outcome> {
  if (!scratch.settings.webSearch) return skipped("webSearch is off");
  const reply = await subject.ask({ messages: [user(QUESTION)], webSearch: true });
  const done = reply.searches.filter(({ failed }) => !failed);
  if (done.length === 0) {
    const advice =
      "Requests that need a search, such as Claude Code's WebSearch, will fail. Try another --model or --backend.";
    return wrong(reply.searches.length > 0 ? "the search failed" : "no search was seen", reply, advice);
  }
  if (!/https?:\/\//.test(reply.text)) return wrong("the answer names no source", reply);
  if (done.every(({ sources }) => !sources)) return ok("this route does not show the results");
  const count = done.flatMap(({ sources = [] }) => sources).length;
  return count > 0 ? ok(`${count} pages found`) : note("no pages could be read from the results");
}
