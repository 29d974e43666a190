import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { userProject } from "../../support/user-project.js";

test("a task cache of version 1 gives every result, in a project that has been moved", async () => {
  const stored = (name) => readFileSync(join(import.meta.dirname, "version-1", name));
  const { node } = userProject({
    "main.js": stored("main.js"),
    "made/word": "hello\n",
    [`.batchpool/cache-${process.getuid()}/1.cache`]: stored("1.cache"),
  });
  const { stdout, stderr } = await node(["main.js"], { env: { FORCE_COLOR: "0" } });
  expect(stderr).toBe("batchpool: 0 tasks ran, 5 were up to date.");
  expect(stdout).toMatch(/stdout: 'done'[^]*length: 16, big: 5n[^]*\[ 10, 10, 20 \]/);
});
