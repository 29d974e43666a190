import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { SLURMCluster } from "batchpool";
import { parseJobScript } from "batchpool/slurm";
import { expect, test } from "vitest";
import { readBody } from "../../../src/slurm-toolkit/set-up.js";
import { scratchDirectory } from "../../support/scratch.js";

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

test("set-up statements are kept whole", () => {
  const setUp = [
    "set -eu",
    'eval "$(conda shell.bash hook)"',
    "module load a \\\n  b # it's needed",
    'if [ -f x ]; then\n  source x\nelse\n  echo "no; x"\nfi',
    "for m in a b; do module load $m; done",
    "tidy() {\n  rm -r $TMP\n}",
    "DAY=$(date +%F | cut -c 1-3)",
    "cd /data || exit 1",
    "conda activate fit",
  ];
  const work = "N=1 python - <<END\nexport = 1\nEND\nconda deactivate\necho done";
  const body = `echo start\ncp a b\n# note\n${setUp.join("\n")} && ${work}`;
  expect(readBody(body)).toEqual({ setUp, doubtful: ["cp a b"] });
});

test("other generic resources survive a change of GPUs", () => {
  const script = scriptFrom("#!/bin/bash\n#SBATCH --gres=gpu:1,lscratch:10\n./fit\n", { gpus: 2 });
  expect(parseJobScript(script).request.gres).toBe("gpu:2,lscratch:10");
});

test("set-up that needs the script's arguments or its array index is left out, with what follows from it", () => {
  const setUp = [
    "set -u",
    "N=${1:-4}",
    "IP=$(hostname -I | awk '{print $1}')",
    "use() { module load $1; }",
    "PATH=$IP:$PATH",
  ];
  const doubtful = [
    'SAMPLE=$(sed -n "${SLURM_ARRAY_TASK_ID}p" list)',
    "cd runs/$SAMPLE",
    "ROW=$((SLURM_ARRAY_TASK_ID + 1))",
    `export NOTE="it's $ROW, isn't it"`,
    'export PATH="$2/bin:$PATH"',
  ];
  expect(readBody([...doubtful, ...setUp, "./fit"].join("\n"))).toEqual({ setUp, doubtful });
});
