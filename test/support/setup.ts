// Runs before each test file, so that no test sees the developer's account, settings or proxy.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll } from "vitest";

for (const name of Object.keys(process.env)) {
  if (/^(CURSOR|CARETGATE|XDG)_|_PROXY$/i.test(name)) delete process.env[name];
}

const home = mkdtempSync(join(tmpdir(), "caretgate-home-"));
process.env.HOME = home;
process.env.USERPROFILE = home;
// A test that forgets to start the simulator fails on a closed local port instead of calling Cursor.
process.env.CURSOR_BACKEND_URL = "http://127.0.0.1:1";

afterAll(() => rmSync(home, { recursive: true, force: true, maxRetries: 3 }));
