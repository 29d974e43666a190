import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { checkProgram } from "../../src/master/program-check.js";
import { ROOT } from "../support/user-project.js";
import { scratchDirectory } from "../support/scratch.js";

const TYPED = "const x: number = 1;";

function check(name, text, { nodeFlags = [], runsThisNode = true, cwd = ROOT } = {}) {
  const path = join(scratchDirectory(), name);
  if (text === null) mkdirSync(path);
  else if (text !== undefined) writeFileSync(path, text);
  return checkProgram({ path, nodeFlags, runsThisNode }, cwd);
}

test.each([
  ["a missing file", "a.js", undefined, {}, /There is no file/],
  ["a shell script", "w.sh", "#!/bin/bash\nls\n", { runsThisNode: false }, /It is for bash/],
  ["a Python script", "fit", "#!/usr/bin/env python3.11\n", { nodeFlags: ["--import=tsx"] }, /It is for python3\.11/],
  ["a syntax error", "a.mjs", "let a = ;", {}, /SyntaxError/],
  ["a loader that is not installed", "a.ts", TYPED, { nodeFlags: ["--import=tsx"], cwd: "/" }, /nodeOptions[^]*'tsx'/],
  ["a flag that Node lacks", "a.js", "", { nodeFlags: ["--no-such-flag"] }, /bad option/],
])("%s is refused", async (_, name, text, options, message) => {
  await expect(check(name, text, options)).rejects.toMatchObject({
    code: "INVALID_OPTION",
    message: expect.stringMatching(message),
  });
});

test("TypeScript is refused exactly where Node cannot run it", async () => {
  const outcome = await check("a.ts", TYPED).catch((error) => error.message);
  if (process.features.typescript) expect(outcome).toBeUndefined();
  else expect(outcome).toMatch(/cannot run TypeScript.*--import=tsx/);
});

test.each([
  ["a program, which is not run", "a.mjs", "#!/usr/bin/env node\nawait 1; process.exit(3);", {}],
  ["TypeScript with its loader", "a.ts", TYPED, { nodeFlags: ["--import=tsx"] }],
  ["TypeScript for a Node that cannot be asked", "a.ts", TYPED, { runsThisNode: false }],
  ["a program for the Node of a user called Julia", "fit", "#!/home/julia/python3.11/bin/node\n", {}],
  ["a directory", "project", null, {}],
])("%s is accepted", async (_, name, text, options) => {
  await expect(check(name, text, options)).resolves.toBeUndefined();
});
