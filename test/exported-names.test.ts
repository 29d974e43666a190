import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { groupBy } from "../src/common/group.js";

const EXPORT = /^export (?:async |abstract )?(?:function\*?|class|const|let|interface|type) (\w+)/gm;

test("an exported name means one thing in the whole source", () => {
  const paths = readdirSync("src", { recursive: true }).filter((path) => path.endsWith(".ts"));
  const declarations = paths.flatMap((path) => {
    const names = [...readFileSync(`src/${path}`, "utf8").matchAll(EXPORT)].map(([, name]) => name);
    return [...new Set(names)].map((name) => ({ name, path }));
  });
  expect(declarations).toContainEqual({ name: "groupBy", path: "common/group.ts" });
  const byName = groupBy(declarations, ({ name }) => name);
  expect([...byName.values()].filter((places) => places.length > 1)).toEqual([]);
});
