// Job scripts in the forms that people write, within what the lab's sbatch accepts.
import fc from "fast-check";

const pick = fc.constantFrom;
const upTo = (max) => fc.integer({ min: 1, max });
const two = fc.integer({ min: 0, max: 99 }).map((n) => String(n).padStart(2, "0"));
const join = (...parts) =>
  fc.tuple(...parts.map((p) => (typeof p === "string" ? fc.constant(p) : p))).map((p) => p.join(""));

const plain = fc.stringMatching(/^[a-z][\w.%$=-]{0,6}$/);
const awkward = fc.stringMatching(/^[a-z][a-z #$'=-]{0,6}[a-z]$/);
const text = fc.oneof(
  plain,
  awkward.map((value) => `"${value}"`),
  awkward.map((value) => `'${value.replaceAll("'", '"')}'`),
  join(plain, pick("\\#", "\\'", '\\"', "\\\\", "'a b'", '"#"'), plain),
);
const time = fc.oneof(
  join(upTo(999)),
  join(upTo(99), ":", two),
  join(upTo(30), ":", two, ":", two),
  join(upTo(3), "-", two),
  join(upTo(3), "-", two, ":", two),
  join(upTo(3), "-", two, ":", two, ":", two),
  pick("0", "UNLIMITED", "infinite", "1h", "1:"),
);
const memory = fc.oneof(
  { weight: 8, arbitrary: join(upTo(1900), pick("", "M", "m", "MB", "K", "kb")) },
  pick("1G", "1gb", "1Gb", "1.5G", "1GiB"),
);

const option = (names, value) =>
  fc.tuple(pick(...names), fc.boolean(), value).map(([name, isSpaced, written]) => {
    return `${name}${isSpaced ? " " : name.startsWith("--") ? "=" : ""}${written}`;
  });

const anyOption = fc.oneof(
  option(["-J", "--job-name", "--job", "--j"], text),
  option(["--comment", "--comm"], text),
  option(["-t", "--time"], time),
  option(["--mem"], memory),
  option(["-c", "--cpus-per-task", "--cpus-per-t", "-Oc"], upTo(4)),
  option(["-N", "--nodes"], pick("1", "2", "1-2")),
  option(["-p", "--partition", "--part"], pick("batch", "debug", "batch,debug")),
  option(["--ntasks-per-node", "--tasks-per-node", "--ntasks-per-n"], upTo(2)),
  option(["--mail-type"], pick("END", "begin,fail", "NONE", "END,REQUEUE")),
  pick("--no-requeue", "--requeue", "--no-req", "--nice=3", "--nice", "-Q"),
);
const mistake = pick(
  "stray",
  '-J "open',
  "--cpu=2",
  "--mem-per-cpu=100",
  "--hold=1",
  "-z",
  "-J a\\ b",
  "-c 0",
  ": x",
  '"" -c 3',
);

const directive = join(
  pick("#SBATCH ", "#SBATCH\t", "#SBATCH   ", "#SBATCH"),
  fc
    .array(fc.oneof({ weight: 40, arbitrary: anyOption }, mistake), { minLength: 1, maxLength: 3 })
    .map((options) => options.join(" ")),
  pick("", "", " ", " # it's -c 7", "\t#note", "#x"),
);
const line = fc.oneof(
  { weight: 12, arbitrary: directive },
  { weight: 2, arbitrary: join(pick("#", " ", "\t", "# "), directive) },
  { weight: 2, arbitrary: pick("", "  ", "# a comment", "  # don't") },
  pick("true", "#PBS -N pbs", "#PBS -l walltime=01:02:00"),
);

export const jobScript = fc.array(line, { maxLength: 7 }).map((lines) => `#!/bin/bash\n${lines.join("\n")}\ntrue\n`);

const value = fc.string({ unit: pick(..."ab \t\"'\\#$%=:-–“”é"), maxLength: 8 });
const mebibytes = fc.nat(5000).map((n) => n * 2 ** 20);
export const request = fc.record(
  {
    jobName: value,
    comment: value,
    partitions: fc.array(plain, { minLength: 1, maxLength: 3 }),
    nodes: upTo(99),
    cpusPerTask: upTo(99),
    memoryPerCpuBytes: mebibytes,
    timeSeconds: fc.nat(9999).map((minutes) => minutes * 60),
    gpus: pick(2, "a100:2"),
    mailType: fc.subarray(["BEGIN", "END", "FAIL"], { minLength: 1 }),
    exclusive: pick(true, "user"),
    requeue: fc.boolean(),
    other: fc.record({ licenses: value, hold: pick(true) }, { noNullPrototype: true }),
  },
  { requiredKeys: [], noNullPrototype: true },
);
