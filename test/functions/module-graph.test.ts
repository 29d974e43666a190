import { realpathSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { scanImports } from "../../src/functions/capture/import-scan.js";
import { loadingFor, reachedFrom } from "../../src/functions/capture/module-graph.js";
import { scratchDirectory } from "../support/scratch.js";

function writeModules(files) {
  const directory = realpathSync(scratchDirectory());
  for (const [name, text] of Object.entries(files)) writeFileSync(join(directory, name), text);
  return join(directory, "main.js");
}

test("imports are found after a template that looks like a comment, and not within a comment", () => {
  const lines = [
    "const pattern = `${directory}/*.csv`;",
    'await import("./a.js");',
    'fetch(`https://example.org`, await import("./b.js"));',
    '/* import "./c.js" */ // import "./c.js"',
  ];
  const main = writeModules({ "main.js": lines.join("\n"), "a.js": "", "b.js": "", "c.js": "" });
  expect(reachedFrom([main]).map((file) => basename(file))).toEqual(["main.js", "a.js", "b.js"]);
});

test.each([
  ["a.js", 'import "yes"'],
  ["a.js", 'export * as all from "yes"; export const one = 1;'],
  ["a.js", 'import data from "yes" with { type: "json" }'],
  ["a.js", 'import data from "yes" assert { type: "json" }'],
  ["a.js", '\uFEFFimport "yes"\r\n'],
  ["a.js", '#!/usr/bin/env node\nimport "yes"'],
  ["a.js", "await import(/* a comment */ `yes`)"],
  ["a.js", "const quote = /'/; await import('yes')"],
  ["a.js", 'run()/* import "no" */; const script = `import "no"`; import "yes";'],
  ["a.js", '{ using file = open(); await import("yes") }'],
  ["a.cjs", 'with (Math) floor(010); var await, package = require("yes"); return;'],
  ["a.cjs", 'module.require("yes"); require.resolve("no"); if (typeof require && require.main) run({ require: 1 });'],
  ["a.cjs", 'const load = require; load(require.resolve("yes"));'],
  ["a.js", 'const get = () => load("yes"); const load = createRequire(import.meta.url);'],
  ["a.js", 'const { createRequire: make } = module; make(fileURLToPath(import.meta.url))("yes");'],
  ["a.ts", 'let load: any; load = module.createRequire(import.meta.url) as Load; load!("yes");'],
  ["a.ts", 'const mean = (xs[0]! / n) / 2; const { a } = require("yes");'],
  ["a.ts", 'const size = <number>value; await import("yes" as string);'],
  ["a.ts", 'import type A from "no"; export type { B } from "no"; import { type C } from "yes";'],
  ["a.cts", 'import a = require("yes"); enum Kind { One } export = a;'],
  ["a.ts", '@a export class A { @b accessor x = 1; constructor(@c private y: number) {} } import "yes";'],
  ["a.ts", 'let model: import("yes").Model;'],
  ["a.tsx", "const text = <p>it's from \"no\"</p> as Element; import 'yes';"],
  ["a.jsx", "const text = <p>it's</p>; import 'yes';"],
])("%s: %j", (file, text) => {
  const imports = [{ specifier: "yes" }];
  expect(scanImports(text, file)).toMatchObject({ imports, hasUnknownImports: false, hasUnknownRequires: false });
});

test.each([
  'import(new URL("lib/a.js", import.meta.url))',
  'import(new URL("./lib/a.js", import.meta.url).href)',
  'import(import.meta.resolve("./lib/a.js"))',
  'require(path.join(__dirname, "lib", "a.js"))',
])("%s names a file beside the code", (text) => {
  expect(scanImports(text, "a.js").imports).toMatchObject([{ specifier: "./lib/a.js" }]);
});

test.each([
  "require(name)",
  "names.map(require)",
  "export const load = createRequire(import.meta.url)",
  'const load = createRequire(process.cwd()); load("./a.js")',
  'require(path.resolve("a.js"))',
])("%s may require anything", (text) => {
  expect(scanImports(text, "a.js")).toMatchObject({ imports: [], hasUnknownRequires: true });
});

test("WebAssembly that is named by a relative URL counts as an import, and other files do not", () => {
  const text = 'new URL("./a.wasm", import.meta.url); new URL("./b.csv", import.meta.url);';
  expect(scanImports(text, "a.js").imports).toMatchObject([{ specifier: "./a.wasm" }]);
});

test.each(["import(name)", 'import("./" + name)', "import(`./${name}.js`)"])("%s may load anything", (text) => {
  expect(scanImports(text, "a.js")).toMatchObject({ imports: [], hasUnknownImports: true });
});

test("a file that does not parse is reported once, and runners watch its imports", () => {
  const write = vi.spyOn(process.stderr, "write").mockReturnValue(true);
  onTestFinished(() => write.mockRestore());
  const main = writeModules({ "main.js": 'import "./a.js";\nconst = 1;' });
  expect(reachedFrom([main])).toEqual([main]);
  // Under vitest, runners watch the imports of every file of the project.
  vi.stubGlobal("__vitest_worker__", undefined);
  const { watchImports } = loadingFor([main], []);
  vi.unstubAllGlobals();
  expect(watchImports).toBe(true);
  expect(write.mock.calls).toEqual([[expect.stringMatching(/Cannot tell what .*main\.js imports.*\(2:6\)/)]]);
});
