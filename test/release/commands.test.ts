import { ensureScheduler } from "batchpool";
import { expect, test } from "vitest";
import { expectPinned, shapeOf } from "./pinned.js";
import { projectWithStandIns } from "./project.js";

const COMMANDS =
  "script master run rerun runs tasks logs report wait cancel worker nodes partitions check stats scheduler status stop doctor".split(
    " ",
  );

/** The arguments and flags in a command's help, as in `<>`, `[...]`, `--json` and `--cores <>`. */
function readHelp(help) {
  const unnamed = (text) => text.replaceAll(/([<[])[^\]>.]+/g, "$1");
  const flags = [...help.matchAll(/^ {2}(?:(-\w), )?(--[\w-]+)(?:[ =]([<[]\S+))?/gm)].flatMap(
    ([, short, long, value]) =>
      [short, long].filter(Boolean).map((flag) => (value ? `${flag} ${unnamed(value)}` : flag)),
  );
  const usage = /^Usage: batchpool (.*)/.exec(help)[1].replace(/ ?\[options\]/, "");
  return { usage: unnamed(usage), flags: new Set(flags) };
}

test.concurrent("every command, with its arguments and flags", async ({ onTestFinished }) => {
  const { batchpool } = projectWithStandIns({}, onTestFinished);
  const helpOf = async (...words) => readHelp((await batchpool([...words, "--help"])).stdout);
  const commands = await Promise.all(COMMANDS.map(async (name) => [name, await helpOf(name)]));
  expectPinned("commands", { batchpool: await helpOf(), ...Object.fromEntries(commands) });
});

test.concurrent("--json of the commands that ask Slurm", async ({ onTestFinished }) => {
  const script = "#!/bin/bash\n#SBATCH -p batch -c 64 --mem=1G -t 10 -J fit --nice=5\ntrue\n#SBATCH -N 2\n";
  const { json, write } = projectWithStandIns({ "job.sh": script, "main.js": "" }, onTestFinished);
  const [nodes, available, partitions, stats, master] = await Promise.all([
    json(["nodes", "--states", "mixed,drain", "--clusters", "lab"]),
    json(["nodes", "--available"]),
    json(["partitions", "--clusters", "lab"]),
    json(["stats", "7", "--no-cache", "--cluster", "lab"]),
    json(["master", "main.js"]),
  ]);
  write({ "partitions.json": JSON.stringify(partitions) });
  const check = await json(["check", "job.sh", "--partitions", "partitions.json"]);
  expectPinned("json-slurm", {
    nodes,
    available,
    partitions,
    stats,
    master: shapeOf(master),
    check: shapeOf(check),
    request: check.request,
  });
});

test.concurrent("--json of doctor", async ({ onTestFinished }) => {
  const { json } = projectWithStandIns({}, onTestFinished);
  const describe = ({ ok, checks }) => ({
    ok,
    checks: Object.fromEntries(
      checks.map((each) => [each.check, { ...shapeOf(each), status: each.status, option: each.option }]),
    ),
  });
  const [local, broken] = await Promise.all([
    json(["doctor", "--system", "local", "--timeout", "1m", "--full-size", "--cores", "1"]),
    json(["doctor", "--submit-command", "no-such-program"]),
  ]);
  expectPinned("json-doctor", { local: describe(local), broken: describe(broken) });
});

test.concurrent("--json of status and stop, and BATCHPOOL_SCHEDULER", async ({ onTestFinished }) => {
  const { json, node, directory } = projectWithStandIns({}, onTestFinished);
  onTestFinished(() => json(["stop"]));
  const none = await json(["status"]);
  const cluster = { system: "local", cores: 1, memory: "1GB", walltime: "1h", resources: { licence: 1 }, jobs: 1 };
  const file = await ensureScheduler({ project: directory, idleTimeout: "2m", cluster });
  const program = `import { connect, ensureScheduler } from "batchpool";
    await (await connect(await ensureScheduler())).submit(() => 1); process.exit();`;
  const elsewhere = { env: { BATCHPOOL_SCHEDULER: file }, cwd: `${directory}/bin` };
  await node(["--input-type=module", "-e", program], elsewhere);
  const status = await json(["status", "--dashboard"], elsewhere);
  expect(status).toMatchObject({ connectionFile: file, idleTimeoutMs: 120_000, tasks: { completed: 1 } });
  expectPinned("json-scheduler", { none, status: shapeOf(status), stop: shapeOf(await json(["stop"])) });
});

test.concurrent("run", async ({ onTestFinished }) => {
  const { batchpool } = projectWithStandIns({}, onTestFinished);
  const flags = "--system local -j 2 -0 --retries 1 --timeout 1m --task-gpus 0 --checkpoint done.ckpt --reuse".split(
    " ",
  );
  const { stdout } = await batchpool(["run", ...flags, "--", "echo", "<{}>"], { input: "a b\0c\0" });
  expect(stdout).toBe("<a b>\n<c>");
});
