import { chmodSync, lstatSync, mkdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { formatDirectives, parseJobScript, readJobScript, updateJobScript, updateJobScriptFile } from "batchpool/slurm";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { scratchDirectory } from "../support/scratch.js";
import { jobScript, request as anyRequest } from "./arbitraries.js";
import headers from "./headers.json";

const GiB = 2 ** 30;
const script = (...lines) => `#!/bin/bash\n${lines.join("\n")}\n`;
const read = (directive) => parseJobScript(script(`#SBATCH ${directive}`));
const isReadable = (text) => {
  try {
    return Boolean(parseJobScript(text));
  } catch (error) {
    expect(error).toMatchObject({ code: "INVALID_SCRIPT", line: expect.any(Number) });
    return false;
  }
};

describe("parseJobScript", () => {
  test.each(headers)("reads $name as sbatch did", ({ script, request }) => {
    const parsed = parseJobScript(script).request;
    expect(Object.fromEntries(Object.keys(request).map((field) => [field, parsed[field] ?? null]))).toEqual(request);
  });

  test.each([
    ["-t 0:30", { timeSeconds: 60 }],
    ["-t 1-2:03", { timeSeconds: 93_780 }],
    ["-t UNLIMITED", { timeSeconds: 0 }],
    ["--mem=1500K", { memoryBytes: 2 * 2 ** 20 }],
    ["-N 2-4 -G a100:2 --gpus-per-task=1", { nodes: 2, maxNodes: 4, gpus: "a100:2", gpusPerTask: 1 }],
    ["--mail-type=end --mail-type=FAIL,END --mail-type=NONE", { mailType: ["END", "FAIL"] }],
    ["--requeue --no-requeue -H --nice=5", { requeue: false, other: { hold: true, nice: "5" } }],
    ['--comment="1–2 “x”" -J –x', { comment: "1–2 “x”", jobName: "–x" }],
    ["-J it’s", { jobName: "it’s" }],
  ])("reads %s", (directive, request) => {
    expect(read(directive)).toEqual({ request, warnings: [] });
  });

  test("a component inherits the options that Slurm passes on", () => {
    const { request } = parseJobScript(script("#SBATCH -J a -c2 -p x", "#SBATCH HetJob -t5", "#SBATCH -N1 -c3"));
    const second = { jobName: "a", nodes: 1, cpusPerTask: 3 };
    expect(request).toEqual({ jobName: "a", cpusPerTask: 2, partitions: ["x"], hetComponents: [second] });
  });

  test.each([
    [script("  #SBATCH -c2"), {}, 2, "indented"],
    [script("set -e", "", "#SBATCH -c2"), {}, 4, "after the first command, on line 2"],
    [script("#sbatch -c2"), {}, 2, "capitals"],
    [script("#SBATCH -J a", "#SBATCH -c2").replaceAll("\n", "\r\n"), { jobName: "a", cpusPerTask: 2 }, 1, "CRLF"],
    [script("#SBATCH -J a").replaceAll("\n", "\r"), { jobName: "a" }, 1, "(CR)"],
    [`\uFEFF${script("#SBATCH -J a")}`, { jobName: "a" }, 1, "byte-order mark"],
    ["#SBATCH -J a", { jobName: "a" }, 1, "#!"],
    [
      script("#SBATCH –mem=1G —time 1–00 –N2 –J a"),
      { memoryBytes: GiB, timeSeconds: 86_400, nodes: 2, jobName: "a" },
      2,
      "dash",
    ],
    [script("#SBATCH –-job‑name=a –part=b"), { jobName: "a", partitions: ["b"] }, 2, "dash"],
    [script("#SBATCH -J “a #b” --comment=‘it’s so’"), { jobName: "a #b", comment: "it’s so" }, 2, "curly quotes"],
    [script("#SBATCH\u00A0-J\u00A0a"), { jobName: "a" }, 2, "non-breaking"],
    [script("#SBATCH -o ~/x"), { output: "~/x" }, 2, "expands neither"],
    [script("#SBATCH --x11=all"), { other: { x11: "all" } }, 2, "no option --x11"],
    [script("#SBATCH -J a", "true", "#PBS -N b"), { jobName: "b" }, 4, "#PBS"],
  ])("warns about %j", (text, request, line, cause) => {
    expect(parseJobScript(text)).toMatchObject({ warnings: [{ line, message: expect.stringContaining(cause) }] });
    expect(parseJobScript(text).request).toEqual(request);
  });

  test.each([
    ["-J a b", "`b` is not an option"],
    ['-J "a', "never closed"],
    ["--cpu=2", "ambiguous"],
    ["--mem=1.5G", "1500M"],
    ["--time=1h", "HH:MM:SS"],
    ["-N 3-2", "range"],
    ["–part", "word processor"],
    ["-J “a b", "not an option"],
    ["-J a\0", "UTF-16"],
  ])("refuses %j with its line", (directive, cause) => {
    const error = { code: "INVALID_SCRIPT", line: 2, message: expect.stringContaining(cause) };
    expect(() => read(directive)).toThrow(expect.objectContaining(error));
  });

  test("refuses a script above 4 MiB", () => {
    expect(() => parseJobScript("#".repeat(4 * 2 ** 20 + 1))).toThrow(expect.objectContaining({ code: "TOO_LARGE" }));
  });

  test("any text is read, or refused with a line", () => {
    const piece = fc.constantFrom(
      "#SBATCH ",
      "\n",
      "\r",
      "-",
      "–",
      "J",
      "t",
      "N",
      "1",
      "=",
      " ",
      '"',
      "“",
      "”",
      "\\",
      "hetjob",
    );
    fc.assert(
      fc.property(fc.string({ unit: piece, maxLength: 25 }), (text) => void isReadable(`#SBATCH ${text}`)),
      { seed: 1, numRuns: 1000 },
    );
  });

  test("line endings and a byte-order mark change nothing but the warnings", () => {
    const property = fc.property(jobScript.filter(isReadable), (text) => {
      expect(parseJobScript(`\uFEFF${text.replaceAll("\n", "\r\n")}`).request).toEqual(parseJobScript(text).request);
    });
    fc.assert(property, { seed: 2 });
  });
});

describe("updateJobScript", () => {
  test.each([
    ["#SBATCH  -t 5   -c2\t# why", { timeSeconds: 5400, cpusPerTask: 8 }, "#SBATCH  -t 01:30:00   -c8\t# why"],
    ["#SBATCH --job='a'", { jobName: 'b #"c"' }, String.raw`#SBATCH --job="b #\"c\""`],
    ["#SBATCH --mem=1024", { memoryBytes: GiB }, "#SBATCH --mem=1024"],
    ["#SBATCH --mem 1G # why\n#SBATCH --mem-per-gpu=1", { memoryPerCpuBytes: GiB }, "#SBATCH --mem-per-cpu=1G # why"],
    ["#SBATCH -J a\n#SBATCH -c2 -J b # why", { jobName: null }, "#SBATCH -c2 # why"],
    ["#SBATCH -HOc2", { cpusPerTask: 3, other: { hold: null } }, "#SBATCH --overcommit --cpus-per-task=3"],
    ["#SBATCH --mail-type=END\n#SBATCH --mail-type=FAIL", { mailType: ["BEGIN"] }, "#SBATCH --mail-type=BEGIN"],
    ["#SBATCH -N 2-4", { nodes: 8 }, "#SBATCH -N 8"],
    ["#SBATCH --requeue", { requeue: false }, "#SBATCH --no-requeue"],
    [
      "#SBATCH -c2\n# note\ntrue\n#SBATCH -J late",
      { jobName: "a" },
      "#SBATCH -c2\n#SBATCH --job-name=a\n# note\ntrue\n#SBATCH -J late",
    ],
    [
      "#SBATCH -c2\n#SBATCH hetjob\n#SBATCH -c3",
      { qos: "q", hetComponents: [{ cpusPerTask: 4 }] },
      "#SBATCH -c2\n#SBATCH --qos=q\n#SBATCH hetjob\n#SBATCH -c4",
    ],
  ])("changes %j by %j", (before, changes, after) => {
    expect(updateJobScript(script(before), changes)).toBe(script(after));
  });

  test("keeps a byte-order mark, CRLF and a missing last newline", () => {
    const updated = updateJobScript("\uFEFF#!/bin/sh\r\n#SBATCH -c2", { cpusPerTask: 3, qos: "q" });
    expect(updated).toBe("\uFEFF#!/bin/sh\r\n#SBATCH -c3\r\n#SBATCH --qos=q");
  });

  test.each([
    [{ jobName: "a\n#SBATCH -N9" }, "line break"],
    [{ memory: "1G" }, "no such option"],
    [{ memoryBytes: 1, memoryPerCpuBytes: 1 }, "excludes"],
    [{ timeSeconds: "5" }, "whole number"],
    [{ other: { time: "5" } }, "timeSeconds"],
    [{ other: { licenses: true } }, "needs a value"],
    [{ jobName: "a" }, "#PBS"],
  ])("refuses %j", (changes, cause) => {
    expect(() => updateJobScript(script("#PBS -N b"), changes)).toThrow(cause);
  });

  test("a request survives JSON and directives", () => {
    const property = fc.property(anyRequest, (request) => {
      const revived = JSON.parse(JSON.stringify(request));
      expect(parseJobScript(script(...formatDirectives(revived))).request).toEqual(request);
    });
    fc.assert(property, { seed: 3, numRuns: 100 });
    const { request } = parseJobScript(script("#SBATCH -J a -c2", "#SBATCH hetjob", "#SBATCH -N2"));
    expect(parseJobScript(script(...formatDirectives(request))).request).toEqual(request);
    expect(parseJobScript(updateJobScript(script(), request)).request).toEqual(request);
  });

  test("changes the fields that it is given, and nothing else", () => {
    const otherLines = (text) => text.split("\n").filter((line) => !line.startsWith("#SBATCH"));
    const scripts = jobScript.filter((text) => !text.includes("#PBS") && isReadable(text));
    const property = fc.property(scripts, anyRequest, (text, changes) => {
      const expected = { ...parseJobScript(text).request };
      if (changes.other) changes = { ...changes, other: { ...expected.other, ...changes.other } };
      if ("nodes" in changes) delete expected.maxNodes;
      if ("memoryPerCpuBytes" in changes) delete expected.memoryBytes;
      const updated = updateJobScript(text, changes);
      expect(parseJobScript(updated).request).toEqual({ ...expected, ...changes });
      expect(otherLines(updated)).toEqual(otherLines(text));
      expect(updateJobScript(updated, changes)).toBe(updated);
    });
    fc.assert(property, { seed: 4, numRuns: 150 });
  });
});

describe("files", () => {
  test("an update keeps the file's mode, its link and bytes that are not UTF-8", async () => {
    const directory = scratchDirectory();
    const [file, link] = [join(directory, "real"), join(directory, "job", "run.sbatch")];
    const bytes = (cores) => Buffer.from(script("# Größe", `#SBATCH -c${cores}`), "latin1");
    writeFileSync(file, bytes(2));
    chmodSync(file, 0o750);
    mkdirSync(join(directory, "job"));
    symlinkSync(file, link);
    writeFileSync(join(directory, "job", "helper.sh"), script("true"));
    const updated = await updateJobScriptFile(join(directory, "job"), { cpusPerTask: 3 });
    expect(updated).toEqual({ path: link, request: { cpusPerTask: 3 }, warnings: [] });
    expect(readFileSync(file)).toEqual(bytes(3));
    expect([statSync(file).mode & 0o777, lstatSync(link).isSymbolicLink()]).toEqual([0o750, true]);
  });

  test("errors name the file, or the scripts to choose from", async () => {
    const directory = scratchDirectory();
    await expect(readJobScript(directory)).rejects.toMatchObject({ code: "NOT_FOUND" });
    for (const name of ["a.sh", "b.slurm"]) writeFileSync(join(directory, name), script("#SBATCH x"));
    await expect(readJobScript(directory)).rejects.toThrow(/a\.sh, .*b\.slurm/);
    await expect(readJobScript(join(directory, "a.sh"))).rejects.toThrow("a.sh, line 2");
  });
});

test.each(["#SBTACH --time=5", "#SBATH -t 5", "#BATCH -N1", "#sbacth --time 5", "SBATCH --time=5", "#!SBATCH -t 5"])(
  "%s is a misspelt directive",
  (line) => {
    const warning = { line: 2, message: expect.stringContaining("Write #SBATCH") };
    expect(parseJobScript(`#!/bin/sh\n${line}\n`)).toEqual({ request: {}, warnings: [warning] });
  },
);

test.each([
  "# SBATCH -t 5",
  "##SBATCH -t 5",
  "#patch -p1",
  "sbatch --time=5 next.sh",
  "#SCRATCH - fast",
  "#BSUBX -n 1",
])("%s is no misspelt directive", (line) => {
  const { warnings } = parseJobScript(`#!/bin/sh\n#SBATCH --ignore-pbs\n${line}\n`);
  expect(warnings).toEqual([]);
});
