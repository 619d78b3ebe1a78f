import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { judge } from "./judge.ts";

const POLICY = `rules:
  - tool: shell
    action: allow
    args:
      command:
        - "{ls,pwd,cat,head,tail,sed,wc,du,tree,stat,diff,which,echo,date,printf,sort,uniq,tr,cut,awk,jq,tee} *"
        - "{grep,rg,find,mkdir,touch,cp,mv,sleep,seq,nproc,uname,read,cd} *"
        - "xargs {wc,-0 grep} *"
        - "{command -v *,bash --version,source .venv/bin/activate,export CI=1,IFS= read *}"
        - "{,GIT_PAGER=cat }git *"
        - "{,CI=* }{,NODE_ENV=* }npm {test,ci,run,ls,outdated,--version} *"
        - 'NODE_OPTIONS="--max-old-space-size=4096 --enable-source-maps" npm run build'
        - "{node,npx tsc,npx vitest,./node_modules/.bin/*,python3,go,make} *"
        - "{,PYTHONPATH=* }pytest *"
        - "{,RUST_BACKTRACE=1 }cargo *"
  - { tool: shell, args: { command: ["rm *", "git push *"] }, action: deny }
  - { tool: write, args: { path: "**" }, action: allow }
  - { tool: [read, write], args: { path: "**/.env" }, action: deny }`;

test("everyday commands ask only where they have to", async () => {
  const { action } = await judge([POLICY]);
  const entries = readFileSync(new URL("everyday.txt", import.meta.url), "utf8")
    .split(/(?<!\\)\n/)
    .filter((entry) => /^[^#]/.test(entry));
  const misjudged = [];
  for (const entry of entries) {
    const [, expected = "allow", command] = /^(?:(ask|deny): )?(.*)/s.exec(entry.replaceAll("\\\n", "\n"));
    const given = await action("shell", { command });
    if (given !== expected) misjudged.push(`${given}: ${command}`);
  }
  expect(misjudged).toEqual([]);
  expect(entries.length).toBeGreaterThan(200);
});
