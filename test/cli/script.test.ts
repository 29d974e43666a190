import { execa } from "execa";
import { expect, test } from "vitest";

const batchpool = (...args) =>
  execa("node", ["dist/cli.js", ...args], { reject: false, env: { SLURM_JOB_ID: undefined } });

test("script prints the job script for its flags", async () => {
  const flags = "--cores 4 --memory 2GB --job-directives-skip --mem --job-extra-directives --exclusive --resources a=2";
  const { stdout, exitCode } = await batchpool("script", ...flags.split(" "));
  expect(exitCode).toBe(0);
  expect(stdout).toMatch(/--cpus-per-task=4\n#SBATCH --output=.*\n#SBATCH --exclusive\n[^]*--resources=a=2$/);
});

test.for([["script"], ["master", "/a.js", "--dry-run"]])("--job-project is charged (%o)", async (command) => {
  expect((await batchpool(...command, "--system=sge", "--job-project=lab")).stdout).toContain("#$ -P lab\n");
});

test("master --dry-run passes on what follows --", async () => {
  const { stdout } = await batchpool("master", "/a.js", "--dry-run", "--walltime", "2h", "--", "--cores", "b c");
  expect(stdout).toMatch(/--cpus-per-task=2\n#SBATCH --time=02:00:00\n[^]* \/a\.js --cores 'b c' &/);
});

test("--transfer-files and --srun-args reach the script", async () => {
  const condor = await batchpool("script", "--system=htcondor", "--transfer-files=/a", "--transfer-files=/b");
  expect(condor.stdout).toMatch(/^#CONDOR transfer_input_files = .*connection\.json, \/a, \/b$/m);
  const env = { SLURM_JOB_ID: "7", SLURM_JOB_CPUS_PER_NODE: "4" };
  const step = await execa("node", ["dist/cli.js", "script", "--system=allocation", "--srun-args=--label"], { env });
  expect(step.stdout).toMatch(/^exec srun .* --label /m);
});

test("master --system allocation asks Slurm for the nodes", async () => {
  const { stdout } = await batchpool("master", "/a.js", "--dry-run", "--system=allocation", "--nodes=3", "--cores=4");
  expect(stdout).toContain("#SBATCH --nodes=3\n#SBATCH --ntasks-per-node=1\n#SBATCH --cpus-per-task=4\n");
});

test.for([
  [["script", "--cores", "two"], /whole number/],
  [["script", "--memory", "16"], /`memory`.*"16GB"/],
  [["master", "/a.js", "--system", "local"], /Name a batch system/],
  [["script", "--system", "allocation"], /needs a Slurm allocation/],
  [["doctor", "--system", "allocation"], /needs a Slurm allocation/],
  [["scheduler", "--project", "study"], /unknown option/],
])("%o is wrong usage", async ([args, message]) => {
  expect(await batchpool(...args)).toMatchObject({ exitCode: 2, stdout: "", stderr: expect.stringMatching(message) });
});
