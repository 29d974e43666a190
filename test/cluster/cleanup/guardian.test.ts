// Real drivers and guardians, on a copy of the package. Shell scripts stand in for a Slurm whose queue never answers.
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import { decodeOrder, encodeChange } from "../../../src/cluster/cleanup/order.js";
import { writeProgram } from "../../batch/support.js";
import { until } from "../../support/local.js";
import { scratchDirectory } from "../../support/scratch.js";
import { ROOT } from "../../support/user-project.js";

const DRIVER = `
import { mkdirSync, rmSync } from "node:fs";
import { SLURMCluster } from "batchpool";
const root = import.meta.dirname;
mkdirSync(root + "/work");
process.chdir(root + "/work");
const cluster = new SLURMCluster({ interface: "lo", directory: root + "/state" });
await cluster.scale({ jobs: 2 });
if (process.argv[2] !== "intact") {
  for (const name of ["work", "state", "node_modules"]) rmSync(root + "/" + name, { recursive: true });
}
if (process.argv[3] === "close") await cluster.close();
else process.kill(process.pid, "SIGKILL");`;

function project({ scancel = 'echo "$*" >>"$0.calls"' } = {}) {
  const root = scratchDirectory();
  const installed = join(root, "node_modules/batchpool");
  for (const name of ["dist", "templates", "package.json"]) {
    cpSync(join(ROOT, name), join(installed, name), { recursive: true });
  }
  symlinkSync(join(ROOT, "node_modules"), join(installed, "node_modules"));
  writeFileSync(join(root, "driver.mjs"), DRIVER);
  const bin = join(root, "bin");
  mkdirSync(bin);
  writeProgram(bin, "sbatch", 'mkdir "$0.first" 2>/dev/null && echo 7 || echo 8');
  writeProgram(bin, "squeue", "echo Use the web page. >&2; exit 1");
  writeProgram(bin, "scancel", scancel);
  const calls = join(bin, "scancel.calls");
  return {
    root,
    run: (...args) =>
      execa(process.execPath, args, { cwd: root, env: { PATH: `${bin}:${process.env.PATH}` }, reject: false }),
    calls: () => (existsSync(calls) ? readFileSync(calls, "utf8") : ""),
  };
}

test.each(["close", "SIGKILL"])(
  "%s cancels by id, with the working directory, the cluster's and the package deleted",
  async (ending) => {
    const { run, calls } = project();
    const driver = await run("driver.mjs", "deleted", ending);
    expect(driver).toMatchObject(ending === "close" ? { exitCode: 0 } : { signal: "SIGKILL" });
    expect(driver.stderr).not.toContain("may not be cancelled");
    await until(() => calls() !== "");
    expect(calls()).toMatch(/^(7 8|8 7)\n$/);
  },
);

test("if the cancel command fails, `close` prints it, and the guardian goes on", async () => {
  const { root, run, calls } = project({ scancel: 'mkdir "$0.failed" 2>/dev/null && exit 1; echo "$*" >>"$0.calls"' });
  const { stderr } = await run("driver.mjs", "intact", "close");
  expect(stderr).toMatch(/keeps trying\. scancel exited with 1\.\n.*run:\n {2}scancel (7 8|8 7)$/);
  const [cluster] = readdirSync(join(root, "state"));
  await until(() => !existsSync(join(root, "state", cluster, "driver.json")));
  expect(calls()).toMatch(/^(7 8|8 7)\n$/);
});

test("an order is the sum of its changes, less one that was cut short", () => {
  const job = (id, name) => ({ id, name, knownAt: 1 });
  const changes = [
    { directory: "/a\tb\n", tagPrefix: "bp-", isSubmitting: true },
    { jobs: [job("1"), job("2")] },
    { jobs: [job("2", "fit")], endedIds: ["1"], isSubmitting: false },
    { jobs: [job("3")] },
  ];
  const text = changes.map(encodeChange).join("");
  expect(text).not.toContain("\n");
  expect(decodeOrder(text.slice(0, -3))).toEqual({ ...changes[0], isSubmitting: false, jobs: [job("2", "fit")] });
});
