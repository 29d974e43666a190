import { realpathSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { expect, test } from "vitest";
import { reachedFrom } from "../../src/functions/capture/module-graph.js";
import { scratchDirectory } from "../support/scratch.js";

test("imports are found after a template that looks like a comment, and not within a comment", () => {
  const directory = realpathSync(scratchDirectory());
  const lines = [
    "const pattern = `${directory}/*.csv`;",
    'await import("./a.js");',
    'fetch(`https://example.org`, await import("./b.js"));',
    '/* import "./c.js" */ // import "./c.js"',
  ];
  for (const name of ["main", "a", "b", "c"])
    writeFileSync(join(directory, `${name}.js`), name === "main" ? lines.join("\n") : "");
  expect(reachedFrom([join(directory, "main.js")]).map((file) => basename(file))).toEqual(["main.js", "a.js", "b.js"]);
});
