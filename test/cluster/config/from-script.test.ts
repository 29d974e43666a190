import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { SLURMCluster } from "batchpool";
import { parseJobScript } from "batchpool/slurm";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { scratchDirectory } from "../../support/scratch.js";

let notices;
beforeEach(() => {
  notices = [];
  vi.spyOn(process.stderr, "write").mockImplementation((text) => notices.push(text));
});
afterEach(() => void vi.restoreAllMocks());

function scriptFrom(text, overrides) {
  const path = join(scratchDirectory(), "job.sh");
  writeFileSync(path, text);
  return SLURMCluster.fromScript(path, overrides).jobScript();
}

const SCRIPT = `#!/bin/bash -l
#SBATCH -J "my fit" -A lab -p gpu,big -t 1:00:00 -N2 --ntasks-per-node=3 -c2 -a 1-9 -o fit.log
#SBATCH --mem-per-cpu=300 --gpus-per-task=a100:1 --reservation=class
module load cuda
srun ./fit
`;

test("a script's directives and set-up lines become a cluster's, and its work does not", () => {
  const script = scriptFrom(SCRIPT);
  const { request } = parseJobScript(script);
  expect(request).toMatchObject({ jobName: "my fit", account: "lab", partitions: ["gpu", "big"], timeSeconds: 3600 });
  expect(request).toMatchObject({ nodes: 2, ntasksPerNode: 1, cpusPerTask: 6, gpusPerNode: "a100:3" });
  expect(request).toMatchObject({ memoryPerCpuBytes: 300 * 2 ** 20, reservation: "class" });
  expect(script).toMatch(/^#!\/bin\/bash -l\n.*\nmodule load cuda\n/s);
  expect(script).not.toMatch(/\.\/fit|--array|fit\.log/);
});

test("overrides win, also over the directives that they contradict", () => {
  const { request } = parseJobScript(scriptFrom(SCRIPT, { partition: "debug", memory: "1GB", gpus: 1, cores: 2 }));
  expect(request).toMatchObject({ partitions: ["debug"], memoryBytes: 2 ** 30, gres: "gpu:1", cpusPerTask: 2 });
  expect([request.memoryPerCpuBytes, request.gpusPerNode]).toEqual([undefined, undefined]);
});

test("other generic resources survive a change of GPUs", () => {
  const script = scriptFrom("#!/bin/bash\n#SBATCH --gres=gpu:1,lscratch:10\n./fit\n", { gpus: 2 });
  expect(parseJobScript(script).request.gres).toBe("gpu:2,lscratch:10");
});

test("it says what it kept and what it left out, unless the prologue is given", () => {
  const body =
    "module load a\nexport API_TOKEN=s3cret\ncp a b\n./prepare\ncd $1\nexport N=1\napptainer exec i.sif fit\nconda deactivate";
  scriptFrom(`#!/bin/bash\n${body}\n`, { jobScriptPrologue: [] });
  expect(notices).toEqual([]);
  scriptFrom(`#!/bin/bash\n${body}\n`);
  expect(notices.join().replaceAll(/\S+job\.sh/g, "job.sh"))
    .toBe(`batchpool: Kept from job.sh, as the workers' prologue:
  2: module load a
  3: export API_TOKEN=...
  7: export N=1
Left out:
  4: cp a b  (it changes files, which each worker would do again)
  5: ./prepare  (it may be the script's work)
  6: cd $1  (it uses $1, which a worker's job does not have)
  8: apptainer exec i.sif fit  (it may be the script's work)
  9: conda deactivate  (it comes after the work)
Cannot tell whether line 5 is the work. It is taken for a step before it, so later set-up is kept.
The script works in a container, and workers do not. To start them in it, set \`workerCommand\`.
To choose the lines yourself, set \`jobScriptPrologue\`.
`);
});

test("set-up runs in the directory of --chdir", () => {
  expect(scriptFrom("#!/bin/bash\n#SBATCH -D /data\nsource env/bin/activate\n./fit\n")).toContain(
    "\ncd /data\nsource env/bin/activate\n",
  );
});

test("a script in another language gives only its directives", () => {
  const script = scriptFrom("#!/usr/bin/python3\n#SBATCH -A lab\nn=5\nfit(n)\n", { shebang: "#!/bin/bash" });
  expect([script.includes("--account=lab"), script.includes("n=5")]).toEqual([true, false]);
  expect(notices).toEqual([expect.stringContaining("not for a POSIX shell")]);
});

const inLatin1 = (lines) => Buffer.from(`#!/bin/bash\n${lines}\nsrun fit\n`, "latin1");

test.each(["export DATA=/data/José", "#SBATCH -A José"])("%s in Latin-1 is refused", (line) => {
  const error = { code: "INVALID_SCRIPT", line: 2, message: expect.stringContaining("Save it as UTF-8") };
  expect(() => scriptFrom(inLatin1(line))).toThrow(expect.objectContaining(error));
});

test("Latin-1 does no harm in comments, or in what is not used", () => {
  const script = scriptFrom(inLatin1("#SBATCH -J José\n# José\nexport A=1 # José\necho José"), { jobName: "fit" });
  expect(script).toContain("\nexport A=1 # Jos?\n");
  expect(script).not.toContain("\uFFFD");
});
