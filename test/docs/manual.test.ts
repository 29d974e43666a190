import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { Command } from "commander";
import { expect, test } from "vitest";
import { COMMAND_OPTIONS, STREAM_OPTIONS } from "../../src/client/options.js";
import { BATCH_POOL_OPTIONS, BATCH_SHARED_OPTIONS } from "../../src/cluster/backends/batch/options.js";
import { MASTER_OPTIONS } from "../../src/master/options.js";
import { pages, read, ROOT, withoutFences } from "./pages.js";

const captures = (text, pattern) => [...text.matchAll(pattern)].map(([, capture]) => capture);

function expectMentioned(names, page) {
  const code = captures(withoutFences(read(page)), /`([^`]+)`/g);
  const words = new Set(code.flatMap((span) => span.match(/[\w-]+/g) ?? []));
  expect(names.length).toBeGreaterThan(0);
  expect(names.filter((name) => !words.has(name))).toEqual([]);
}

function anchorsOf(page) {
  const headings = captures(withoutFences(read(page)), /^#+ (.+)/gm);
  return headings.map((heading) =>
    heading
      .toLowerCase()
      .replaceAll(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );
}

const linksOf = (page) => captures(withoutFences(read(page)), /\]\((?!\w+:)([^)]+)\)/g);

/** From the source, since types leave no trace at run time. */
function exportsOf(path) {
  const text = read(path);
  return [
    ...captures(text, /^export (?:type )?\{([^}]+)\}/gm).flatMap((list) => captures(list, /(\w+)\s*(?:,|$)/g)),
    ...captures(text, /^export (?:async )?(?:interface|type|class|function|const) (\w+)/gm),
    ...captures(text, /^export (?:type )?\* from "(.+)\.js"/gm).flatMap((from) =>
      exportsOf(join(dirname(path), `${from}.ts`)),
    ),
  ];
}

test.each(pages())("the links of %s lead somewhere", (page) => {
  const broken = linksOf(page).filter((link) => {
    const [path, anchor] = link.split("#");
    const target = path ? join(dirname(page), path) : page;
    return !existsSync(join(ROOT, target)) || (anchor !== undefined && !anchorsOf(target).includes(anchor));
  });
  expect(broken).toEqual([]);
});

test("the README links to every page", () => {
  expect(["README.md", ...linksOf("README.md")]).toEqual(expect.arrayContaining(pages()));
});

test("the table of error codes has those that exist, and no others", () => {
  const codes = captures(read("src/common/errors.ts"), /^ {2}\| "(\w+)"/gm);
  expect(codes).toContain("CLOSED");
  expect(captures(read("docs/troubleshooting.md"), /^\| `([A-Z_]+)` /gm).sort()).toEqual(codes.sort());
});

test.each([
  ["src/index.ts", () => import("batchpool")],
  ["src/slurm.ts", () => import("batchpool/slurm")],
])("the API page names every export of %s", async (path, load) => {
  expect(exportsOf(path)).toEqual(expect.arrayContaining(Object.keys(await load())));
  expectMentioned(exportsOf(path), "docs/api.md");
});

test("the API page names every event", () => {
  expectMentioned(captures(read("src/cluster/events.ts"), /^ {2}(\w+): \[/gm), "docs/api.md");
});

test.each([
  ["docs/api.md", { ...BATCH_POOL_OPTIONS, ...BATCH_SHARED_OPTIONS }],
  ["docs/tasks.md", { ...STREAM_OPTIONS, ...COMMAND_OPTIONS }],
  ["docs/master-jobs.md", MASTER_OPTIONS],
])("%s names every option of its subject", (page, options) => {
  expectMentioned(Object.keys(options), page);
});

test("the commands page names every command and flag", async () => {
  let help = "";
  const program = new Command().enablePositionalOptions().configureOutput({ writeOut: (text) => (help += text) });
  for (const [, add, name] of read("src/cli/cli.main.ts").matchAll(/\{ (add\w+Command) \} from "\.\/(.+)\.js"/g)) {
    (await import(`../../src/cli/${name}.ts`))[add](program);
  }
  for (const command of program.commands) command.outputHelp();
  expectMentioned(
    program.commands.map((command) => command.name()),
    "docs/commands.md",
  );
  expectMentioned(captures(help, /^ {2}(?:-\w, )?(--[\w-]+)/gm), "docs/commands.md");
});
