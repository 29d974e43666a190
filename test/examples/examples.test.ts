import { chmodSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratchDirectory } from "../support/scratch.js";
import { ROOT, userProject } from "../support/user-project.js";
import { EXAMPLES, runExample } from "./checks.js";

test.each(["parameter-sweep.js", "pruned-search.js", "pipeline.js", "many-files.js"])(
  "%s runs on this machine",
  async (name) => {
    EXAMPLES[name](await runExample(name, scratchDirectory(), ["--local"]));
  },
);

test("where Slurm is installed but does not answer, monte-carlo.js says so and runs here", async () => {
  const { directory, node } = userProject({ "bin/sinfo": "#!/bin/sh\nexit 1\n" });
  chmodSync(join(directory, "bin/sinfo"), 0o755);
  const { stdout, stderr } = await node([join(ROOT, "examples/monte-carlo.js")], {
    env: { PATH: join(directory, "bin") },
  });
  expect(stderr).toContain("does not answer");
  EXAMPLES["monte-carlo.js"](stdout, "this machine");
});
