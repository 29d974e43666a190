// Installs the package as a user would, into an empty folder outside the checkout. It needs the npm registry.
import { copyFileSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import manifest from "../../package.json" with { type: "json" };
import { scratchDirectory } from "../support/scratch.js";

const checkout = resolve(import.meta.dirname, "../..");
const QUIET = ["--no-audit", "--no-fund", "--prefer-offline"];

const PROGRAM = `
import { Client, LocalCluster, SLURMCluster } from "batchpool";
import { parseJobScript } from "batchpool/slurm";

async function main(): Promise<void> {
  const script: string = new SLURMCluster({ cores: 3, memory: "1GB" }).jobScript();
  const cores: number | undefined = parseJobScript(script).request.cpusPerTask;
  const cluster = new LocalCluster({ cores: 1 });
  const results: number[] = await new Client(cluster).map((x) => x * cores!, [1, 2]);
  await cluster.close();
  console.log(results.join());
  // @ts-expect-error so the types are more than \`any\`
  void (() => new LocalCluster({ cores: "many" }));
}
void main();
`;

const SOURCES = {
  "npm pack": async (directory) => {
    await execa("npm", ["pack", "--pack-destination", directory], { cwd: checkout });
    return join(directory, `batchpool-${manifest.version}.tgz`);
  },
  "a git URL": async () => `git+file://${checkout}`,
};

test.concurrent.for(Object.keys(SOURCES))(
  "installed from %s, the example runs, types resolve and the command works",
  async (name, { onTestFinished }) => {
    const directory = scratchDirectory(onTestFinished);
    const project = join(directory, "my project");
    mkdirSync(project);
    const run = execa({ cwd: project, preferLocal: true, env: { NO_COLOR: "1" } });
    writeFileSync(join(project, "package.json"), '{ "type": "module" }');
    await run("npm", ["install", "--allow-git=all", ...QUIET, await SOURCES[name](directory), "@types/node@20"]);

    const examples = join(project, "node_modules/batchpool/examples");
    for (const file of readdirSync(examples)) copyFileSync(join(examples, file), join(project, file));
    expect((await run("node", ["monte-carlo.js", "--local"])).stdout).toMatch(/3\.14/);

    for (const extension of ["mts", "cts"]) writeFileSync(join(project, `program.${extension}`), PROGRAM);
    const tsc = join(checkout, "node_modules/typescript/bin/tsc");
    await run("node", [tsc, "--strict", "--module", "nodenext", "--target", "es2022", "program.mts", "program.cts"]);
    for (const extension of ["mjs", "cjs"]) expect((await run("node", [`program.${extension}`])).stdout).toBe("3,6");

    expect((await run("batchpool", ["--version"])).stdout).toBe(manifest.version);
    expect((await run("batchpool", ["script", "--cores", "4"])).stdout).toContain("--cpus-per-task=4");
  },
);
