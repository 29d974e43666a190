// Release 0.1.0 found a module's imports with a regular expression, so its checkpoints may list other modules.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { userProject } from "../support/user-project.js";

const FIXTURE = join(import.meta.dirname, "fixtures/release-imports");
const files = Object.fromEntries(readdirSync(FIXTURE).map((name) => [name, readFileSync(join(FIXTURE, name))]));

test("a checkpoint of the release resumes, and from then on follows the true imports", async () => {
  const { directory, node, write } = userProject(files);
  const sweep = async () => (await node(["sweep.js", "1", "2", "3"])).stdout;
  expect(await sweep()).toBe("10,20,30");
  expect(readFileSync(join(directory, "computed.log"), "utf8")).toBe("3\n");

  write({ "quoted.js": "// Edited.", "scale.js": "export const scale = 11;" });
  expect(await sweep()).toBe("CHECKPOINT_MISMATCH scale.js");
});

test("a checkpoint of the release is refused if a module that it lists has changed", async () => {
  const { node } = userProject({ ...files, "model.js": `${files["model.js"]}// Edited.` });
  expect((await node(["sweep.js", "1", "2"])).stdout).toBe("CHECKPOINT_MISMATCH model.js");
});
