import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { deserialize } from "node:v8";
import ts from "typescript";
import { expect, test } from "vitest";
import { userProject } from "../support/user-project.js";

const FIXTURE = join(import.meta.dirname, "fixtures/project");
const sources = Object.fromEntries(
  readdirSync(FIXTURE).map((name) => [name, readFileSync(join(FIXTURE, name), "utf8")]),
);
const failingLine = sources["cases.ts"].split("\n").findIndex((line) => line.includes("The stack names this line")) + 1;
const COMMONJS = { "package.json": '{ "type": "commonjs" }' };

function compiled(options) {
  const compilerOptions = { esModuleInterop: true, rewriteRelativeImportExtensions: true, sourceMap: true, ...options };
  const files = Object.entries(sources).flatMap(([fileName, text]) => {
    if (!fileName.endsWith(".ts")) return [[fileName, text]];
    const { outputText, sourceMapText } = ts.transpileModule(text, { fileName, compilerOptions });
    const name = fileName.replace(/ts$/, "js");
    return [
      [name, outputText],
      [`${name}.map`, sourceMapText],
    ];
  });
  return Object.fromEntries(files);
}

async function runsEveryCase(files, args) {
  const { directory, node } = userProject(files);
  const { stderr } = await node(args);
  const { actual, expected, stack } = deserialize(readFileSync(join(directory, "report.bin")));
  expect(Object.keys(expected).length).toBeGreaterThan(30);
  expect.soft(actual).toEqual(expected);
  expect.soft(stack).toContain(`at fails (${directory}/cases.ts:${failingLine}:9)`);
  expect(readFileSync(join(directory, "loads.txt"), "utf8")).toBe("cases\nstatic block\nmain\n");
  expect(stderr).not.toMatch(/Warning: (?!Type Stripping)/);
  expect(stderr).not.toContain("batchpool:");
}

const canRequireModules = process.features.require_module;

test("tsc's ES modules", () => runsEveryCase(compiled({ module: "esnext", target: "es2022" }), ["main.js"]));

test.runIf(canRequireModules)("tsc's CommonJS", () =>
  runsEveryCase({ ...compiled({ module: "commonjs", target: "es2022" }), ...COMMONJS }, ["main"]),
);

test("the tsx command", () => runsEveryCase(sources, ["node_modules/tsx/dist/cli.mjs", "main.ts"]));

test("tsx as a loader, for CommonJS", () => runsEveryCase({ ...sources, ...COMMONJS }, ["--import=tsx", "main.ts"]));

test("vitest", () => runsEveryCase(sources, ["node_modules/vitest/vitest.mjs", "run"]));

test.runIf(process.features.typescript)("Node's own TypeScript", () => runsEveryCase(sources, ["main.ts"]));
