import { expect, test } from "vitest";
import { parseWithScopes } from "../../src/functions/capture/parser.js";

test("text with an `import` statement parses only as a module", () => {
  const text = 'import { join } from "node:path";';
  expect(parseWithScopes(text, "commonjs")).toBeUndefined();
  expect(parseWithScopes(text, "module").program.body).toHaveLength(1);
});
