import { createServer } from "node:http";
import type { Worker } from "node:worker_threads";
import * as fc from "fast-check";
import { describe, expect, onTestFinished, test } from "vitest";
import { PdfReader } from "../../src/gateway/attachments/pdf.ts";
import { gatewayPolicy } from "../../src/policy/index.ts";
import { RAW_DIALECTS, send } from "../support/blocks.ts";
import { occurrences, PNG, useGateway } from "../support/gateway.ts";
import { pdfOf } from "../support/pdf.ts";

const gate = await useGateway();
const { sim } = gate;
const [chat, responses, messages, gemini] = RAW_DIALECTS;
const PDF = "application/pdf";
const REPORT = pdfOf(["The code is plum.", "", "The end."]);
const shown = () => sim.runs.at(-1).shown;

/** Counts the threads that start from now on, and the most that ran at once. */
function watchWorkers() {
  const seen = { started: 0, most: 0 };
  const running = new Set<Worker>();
  const onWorker = (worker) => {
    seen.started++;
    seen.most = Math.max(seen.most, running.add(worker).size);
    worker.once("exit", () => running.delete(worker));
  };
  process.on("worker", onWorker);
  onTestFinished(() => void process.off("worker", onWorker));
  return seen;
}

async function serve(files) {
  const server = createServer(({ url }, response) => {
    const [type, bytes] = files[url] ?? [];
    response.writeHead(bytes ? 200 : 404, { "content-type": type ?? "text/plain" }).end(bytes);
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  onTestFinished(() => void server.close());
  await gate.restart({ allowPrivateImages: true });
  return `http://127.0.0.1:${server.address().port}`;
}

describe.each(RAW_DIALECTS)("$name", (dialect) => {
  const { user, assistant, toolRound, text, image, file, list, blocks = "content" } = dialect;
  const ask = (...turns) => send(gate, dialect, turns.flat());

  test("a PDF is read by page, and the next turn goes on from the checkpoint", async () => {
    const first = user([text("Read."), file("report.pdf", PDF, REPORT)]);
    await ask(first);
    expect(shown()).toMatch(/report\.pdf.*Page 1 of 3]\nThe code is plum\..*Page 2 of 3]\n\[No text.*The end\./s);
    expect((await ask(first, assistant("Hello."), user("And?"))).way).toBe("checkpoint");
    const other = user([text("Read."), file("report.pdf", PDF, pdfOf(["Fig."]))]);
    expect((await ask(other, assistant("Hello."), user("And?"))).way).toBe("rebuilt");
  });

  test("a PDF in a tool's result is read", async () => {
    await ask(user("Go"), toolRound([file("report.pdf", PDF, REPORT)]));
    expect(shown()).toContain("The code is plum.");
  });

  test("text files pass as text, whatever their label or encoding", async () => {
    await ask(
      user([
        file("a.txt", "text/plain", "plum é"),
        file("b.rs", "application/octet-stream", "fn main() {}"),
        file("c.csv", "text/csv", Buffer.from("\ufeffwide,é", "utf16le")),
        file("d.txt", "text/plain", Buffer.from("old é", "latin1")),
      ]),
    );
    expect(shown()).toMatch(/a\.txt\s+plum é.*b\.rs\s+fn main.*c\.csv\s+wide,é.*d\.txt\s+old é/s);
  });

  test.each([
    ["UTF-16 with no mark", "text/plain", Buffer.from("wide é\r\n", "utf16le"), "wide é\r\n"],
    ["big-endian UTF-16 with no mark", "text/plain", Buffer.from("wide é", "utf16le").swap16(), "wide é"],
    ["a named character set", "text/plain; charset=Shift_JIS", Buffer.from("93fa967b", "hex"), "日本"],
    ["an unknown character set", "Text/Plain;charset=none", Buffer.from("old é", "latin1"), "old é"],
  ])("a text file in %s is read", async (_what, type, bytes, words) => {
    await ask(user([file("a.txt", type, bytes)]));
    expect(shown()).toContain(`a.txt\n\n${words}`);
  });

  test("a malformed result of the latest call is noted", async () => {
    const round = JSON.stringify(toolRound("Done.")).replace(/(.*"(\w+_id|name)"):"\w+"/, "$1:7");
    const { status, body } = await ask(user("Go"), JSON.parse(round));
    expect(status, body.error?.message).toBe(200);
    expect(shown()).toContain("[Left out: ");
  });

  test.each([
    ["an unknown block", dialect.unknown ?? { type: "hologram" }, '"hologram"'],
    ["a malformed block", { ...text(""), text: 7 }, "expected string"],
    ...(dialect.imagesAreFiles
      ? []
      : [
          ["an SVG image", image(`data:image/svg+xml;base64,${btoa("<svg/>")}`), "not a PNG"],
          ["a mislabelled image", image(`data:image/png;base64,${btoa("BM1234")}`), "not a PNG"],
        ]),
    ["a binary file", file("a.zip", "application/zip", "PK\0\0"), "application/zip"],
    ["a binary file that starts like UTF-16", file("a.mp3", "audio/mpeg", Buffer.from("fffe90000000", "hex")), "audio"],
    ["a binary file labelled as text", file("a.txt", "text/plain", "\x01\0\x02\0"), "text/plain"],
    ["a damaged PDF", file("a.pdf", PDF, "%PDF-1.4\n"), "damaged"],
    ["a link that is not fetched", image("http://127.0.0.1:1/a.png"), "private"],
  ])("%s is refused by its field when new, and noted anywhere else", async (_what, block, why) => {
    const attached = user([text("See."), block]);
    const { status, body } = await ask(user("Hi"), assistant("Hello."), attached);
    expect([status, body.error.message]).toEqual([400, expect.stringContaining(`${list}[2].${blocks}[1]`)]);
    expect(body.error.message).toContain(why);
    expect(sim.runs).toEqual([]);

    for (const history of [
      [attached, user("Never mind.")],
      [attached, assistant("Hm."), user("And?")],
      [user("Go"), toolRound([block])],
      [user("Go"), toolRound("Read."), attached],
    ]) {
      expect((await ask(...history)).status).toBe(200);
      expect(shown()).toMatch(/\[Left out: |\[Its text was not read/);
      expect(sim.runs.at(-1).prompt.images).toEqual([]);
    }
  });

  test("no mutation of an earlier message's content gives a 4xx", async () => {
    const blocks = [text("Words."), image(), file("a.txt", "text/plain", "plum"), ...dialect.others];
    const past = [...user(blocks), ...toolRound(blocks), ...assistant(blocks), ...user(blocks), ...assistant("So.")];
    const pathsIn = (value, path) =>
      typeof value === "object"
        ? Object.entries(value).flatMap(([key, inner]) => [[...path, key], ...pathsIn(inner, [...path, key])])
        : [];
    const mutation = fc.tuple(
      fc.constantFrom(...pathsIn(past, [])),
      fc.oneof(
        fc.constantFrom(undefined, null, "", "data:", "\0\ud800", "unsupported", "file", "tool_result", "url", [], {}),
        fc.constantFrom(...RAW_DIALECTS.flatMap((one) => [one.image(), ...one.others, ...one.toolRound("Done.")])),
        fc.jsonValue({ maxDepth: 2 }),
      ),
    );
    await fc.assert(
      fc.asyncProperty(fc.array(mutation, { minLength: 1, maxLength: 8 }), async (mutations) => {
        const history = JSON.parse(JSON.stringify(past));
        for (const [path, value] of mutations) {
          const parent = path.slice(0, -1).reduce((outer, key) => outer?.[key], history);
          if (parent && typeof parent === "object") parent[path.at(-1)] = structuredClone(value);
        }
        const { status, body } = await ask(history, user("And now?"));
        expect(status, body.error?.message).toBe(200);
        expect(shown()).toContain("And now?");
      }),
      { seed: 20_260_101, numRuns: 150 },
    );
  });
});

describe("a PDF", () => {
  const attach = (bytes) => messages.user([messages.file("a.pdf", PDF, bytes)]);

  test.each([
    ["is a scan", pdfOf(["", ""]), /may be a scan/],
    ["is locked", pdfOf(["Secret."], { isLocked: true }), /locked with a password/],
    ["has too many pages", pdfOf(Array(501).fill("Page.")), /Page 500 of 501]\nPage\.\s+\[The rest is left out/],
    ["has too much text", pdfOf(Array(90).fill("word".repeat(1250))), /Page 80 of 90]\n\w+\s+\[The rest is left out/],
  ])("that %s gets a note that says so", async (_what, bytes, note) => {
    await send(gate, messages, attach(bytes));
    expect(shown()).toMatch(note);
  });

  test("over the limit on size is refused when new, and noted later", async () => {
    const large = attach(Buffer.concat([REPORT, Buffer.alloc(32 << 20)]));
    expect((await send(gate, messages, large)).body.error.message).toMatch(/content\[0]: it is larger than 32 MiB/);
    await send(gate, messages, [...large, ...messages.user("Never mind.")]);
    expect(shown()).toContain("larger than 32 MiB");
  });

  test("is extracted once for all who ask, two at a time, and not when a checkpoint holds it", async () => {
    const workers = watchWorkers();
    const words = ["one", "one", "one", "two", "three", "four"];
    await Promise.all(words.map((word) => send(gate, messages, attach(pdfOf([word])))));
    await gate.restart();
    const later = [...attach(pdfOf(["two"])), ...messages.assistant("Hello."), ...messages.user("And?")];
    expect((await send(gate, messages, later)).way).toBe("checkpoint");
    expect(workers.started).toBe(4);
    expect(workers.most).toBeLessThanOrEqual(2);
  });

  test("that takes too long is given up on", async () => {
    expect(await new PdfReader({ timeoutMs: 0 }).read(pdfOf(Array(500).fill("Page.")).toString("base64"))).toEqual({
      type: "exhausted",
    });
  });

  test("that takes too much memory is given up on, in the heap or outside it", async () => {
    const read = (maxMemoryMib, bytes) =>
      new PdfReader({ timeoutMs: 3_600_000, maxMemoryMib }).read(bytes.toString("base64"));
    // Each pair of bytes unpacks to 128 spaces, which makes 1 GiB.
    const packed = pdfOf(["\x81 ".repeat(8 << 20)], { filter: "RunLengthDecode" });
    expect(await read(128, REPORT)).toMatchObject({ type: "read" });
    expect(await read(128, packed)).toEqual({ type: "exhausted" });
    expect(await read(4, REPORT)).toEqual({ type: "exhausted" });
  });

  test("is judged by a policy as its text", async () => {
    const beforeModel = ({ messages }) => (JSON.stringify(messages).includes("plum") ? { action: "deny" } : undefined);
    await gate.restart({ policy: gatewayPolicy({ functions: { beforeModel } }) });
    expect((await send(gate, messages, attach(REPORT))).status).toBe(403);
    expect((await send(gate, messages, attach(pdfOf(["Fig."])))).status).toBe(200);
  });

  test("is counted as its text", async () => {
    const count = async (text) => {
      const history = attach(Buffer.concat([pdfOf([text]), Buffer.alloc(900, " ")]));
      return (await gate.anthropic.messages.countTokens({ model: "any", messages: history })).input_tokens;
    };
    expect(await count("word")).toBeLessThan(30);
    expect((await count("word".repeat(501))) - (await count("word"))).toBe(500);
  });

  test("shows a glyph that has no character as unknown", async () => {
    const glyphs = "<< /Subtype /CIDFontType0 /FontDescriptor << /FontName /X /Flags 4 >> >>";
    const face = `/Subtype /Type0 /BaseFont /X /Encoding /Identity-H /DescendantFonts [${glyphs}]`;
    await send(gate, messages, attach(pdfOf(["\0a\0\0\0b"], { face })));
    expect(shown()).toContain("a\ufffdb");
  });

  test("is fetched from a link", async () => {
    const url = `${await serve({ "/a.pdf": [PDF, REPORT] })}/a.pdf`;
    await send(gate, messages, messages.user([{ type: "document", source: { type: "url", url } }]));
    await send(gate, responses, responses.user([{ type: "input_file", file_url: url }]));
    expect(sim.runs.map((run) => run.shown.includes("The code is plum."))).toEqual([true, true]);
  });
});

test("past the limit on links, it is the oldest images that are left out", async () => {
  const url = await serve(Object.fromEntries(Array.from({ length: 102 }, (_, n) => [`/${n}`, ["image/png", PNG]])));
  const history = Array.from({ length: 102 }, (_, n) => chat.user([chat.image(`${url}/${n}`)]));
  await send(gate, chat, history.flat());
  expect(sim.runs[0].prompt.images).toHaveLength(100);
  expect([occurrences(shown(), "Left out"), shown().includes(`${url}/0 was not fetched`)]).toEqual([2, true]);
});

test("a linked text file is read in the character set that its server names", async () => {
  const url = await serve({ "/a": ["text/plain; charset=koi8-r", Buffer.from("c4c1", "hex")] });
  await send(gate, responses, responses.user([{ type: "input_file", file_url: `${url}/a` }]));
  expect(shown()).toContain("да");
});

test("a field of Gemini's that is unknown does not hide the text beside it", async () => {
  await send(gate, gemini, gemini.user([{ hint: 1, text: "plum" }]));
  expect(shown()).toContain("plum");
});

test("an image goes by the type that it really has", async () => {
  await send(
    gate,
    chat,
    chat.user([chat.image(`data:image/bmp;base64,${PNG.toString("base64")}`), chat.file("a", "", PNG)]),
  );
  expect(sim.runs[0].prompt.images).toEqual(Array(2).fill({ mediaType: "image/png", data: PNG }));
});

test("a file that follows a result of Gemini's is part of that result", async () => {
  let results = [];
  sim.script = async (run) => {
    results = await run.call(["a", "b"].map((path) => ({ name: "read", args: { path } })));
  };
  const settings = { tools: [{ functionDeclarations: [{ name: "read" }] }] };
  const { content } = (await send(gate, gemini, gemini.user("Go"), settings)).body.candidates[0];
  const result = { functionResponse: { name: "read", response: { output: "Read." } } };
  const parts = ["plum", "fig"].flatMap((word) => [result, gemini.file("a", "text/plain", word)]);
  await send(gate, gemini, [...gemini.user("Go"), content, ...gemini.user(parts)], settings);
  expect(results.map(({ text }) => text.replace(/\s+/g, " "))).toEqual(["Read. File: a plum", "Read. File: a fig"]);
});

test("compaction keeps the instructions that follow an unknown item or a reminder", async () => {
  const rule = (content) => ({ role: "developer", content });
  const reminder = { type: "current_time_reminder", current_time: "noon" };
  const input = [{ type: "hologram" }, rule("One."), reminder, rule("Two."), ...responses.user("Go"), rule("Late.")];
  const { output } = await gate.openai.responses.compact({ model: "auto", input });
  expect(output.map((item) => item.content?.[0].text ?? item.type)).toEqual(["One.", "Two.", "compaction"]);
});

test("a loop is still seen when each result holds a file", async () => {
  await gate.restart({ breakers: { dailyTokens: 0, repeatedCalls: 3 } });
  const round = chat.toolRound([chat.image(), chat.file("a.txt", "text/plain", "plum")]);
  const { body } = await send(gate, chat, [...chat.user("Go"), ...round, ...round, ...round]);
  expect(body.error.code).toBe("breaker");
});
