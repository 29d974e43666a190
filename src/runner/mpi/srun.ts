// Ranks as a step of the worker's Slurm job.
//
// The workers of a job of several nodes are a step themselves, which holds all of the job's CPUs. So a task's step must
// `--overlap`, and Slurm then keeps no books: it would give every such step the same CPUs and GPUs. Each step therefore
// asks for all that the job has on its nodes, and each rank narrows that to what the scheduler has given it.
import { MiB } from "../../common/units.js";
import { runBatchCommand } from "../../host/batch-command.js";
import { findProgram } from "../../host/find-program.js";
import { GPU_VARIABLES } from "../../host/gpus.js";
import { countRanks, type RankPlacement } from "../../protocol/mpi.js";
import { isSlurmJobVariable } from "../../slurm-toolkit/commands.js";
import type { LinkedMpi } from "./flavour.js";

/** What a launcher has told the worker of its own place among a step's tasks. */
const SET_BY_A_LAUNCHER = /^PMIX?_(?!MCA_)/;
/** Sites tune Slurm's PMIx plugin with these. */
const TUNES_PMIX = /^SLURM_PMIX_(DIRECT|TMPDIR|TIMEOUT|FENCE|SAMEARCH)/;
const DESCRIBES_WHOLE_JOB = /^SLURM_(JOB_?ID|(JOB_)?NODELIST|TASKS_PER_NODE|JOB_CPUS_PER_NODE)$/;

let listedPlugins: string[] | undefined;

/** Without a `plugin`, the site's default applies. */
export function srunLine(srun: string, placement: RankPlacement, plugin: string | undefined): string[] {
  const { step, nodes, memoryBytesPerNode } = placement;
  const nodeOfEachRank = nodes.flatMap(({ name, ranks }) => Array<string>(ranks).fill(name));
  return [
    srun,
    `--jobid=${step!.jobId}`,
    `--job-name=${step!.name}`,
    `--ntasks=${countRanks(placement)}`,
    "--distribution=arbitrary",
    `--nodelist=${nodeOfEachRank.join()}`,
    "--overlap",
    "--cpu-bind=none",
    // 0 is all that the job has.
    `--mem=${memoryBytesPerNode === 0 ? 0 : Math.max(1, Math.floor(memoryBytesPerNode / MiB))}M`,
    ...(plugin === undefined ? [] : [`--mpi=${plugin}`]),
    // The other ranks would wait for ever for one that has failed.
    "--kill-on-bad-exit=1",
    // Some sites end a step soon after its first rank has finished.
    "--wait=0",
    "--input=0",
    "--export=ALL",
    "--quiet",
  ];
}

/** The first of an MPI's plugins that this Slurm has. If there is none and one `isNeeded`, this throws. */
export async function choosePlugin(
  srun: string,
  { family, plugins }: Pick<LinkedMpi, "family" | "plugins">,
  isNeeded = true,
): Promise<string | undefined> {
  const available = (listedPlugins ??= await listPlugins(srun));
  const plugin = plugins.find((name) => available.includes(name));
  if (plugin !== undefined || !isNeeded) return plugin;
  throw new Error(
    `It was built with ${family}, which needs \`srun --mpi=${plugins[0]}\`, and \`srun --mpi=list\` does not list that. ` +
      "Name another plugin in the task's `env` as SLURM_MPI_TYPE, or set the cluster's `mpiLauncher`.",
  );
}

async function listPlugins(srun: string): Promise<string[]> {
  const env = { ...process.env, ...withoutSlurmVariables() };
  const { stdout, stderr, failure } = await runBatchCommand([srun, "--mpi=list"], { env });
  if (failure !== undefined) throw new Error(failure);
  // Older releases print the list on stderr.
  return `${stdout}\n${stderr}`.split(/\s+/);
}

/** Changes to the runner's environment. Launchers take Slurm's variables for options, or for nodes that are theirs. */
export function withoutSlurmVariables({ keepsJob = false } = {}): Record<string, undefined> {
  const isKept = (name: string): boolean => TUNES_PMIX.test(name) || (keepsJob && DESCRIBES_WHOLE_JOB.test(name));
  const names = Object.keys(process.env).filter((name) => isSlurmJobVariable(name) || SET_BY_A_LAUNCHER.test(name));
  return Object.fromEntries(names.filter((name) => !isKept(name)).map((name) => [name, undefined]));
}

/** Slurm shows a step all of the job's GPUs on each node. That is right only for a task that has GPUs on several. */
export function variablesOfSteps({ nodes, coresPerRank }: RankPlacement, hasGpus: boolean): Record<string, string> {
  const variables: Record<string, string> = { SLURM_CPUS_PER_TASK: String(coresPerRank) };
  if (hasGpus && nodes.length > 1) return variables;
  for (const name of GPU_VARIABLES) {
    const devices = process.env[name];
    if (devices !== undefined) variables[name] = devices;
  }
  return variables;
}

/** A shell line that binds a rank to its CPUs. srun's own masks would be the same on every node. */
export function bindingLine({ nodes }: RankPlacement): string | undefined {
  const taskset = findProgram("taskset", "/usr/bin:/bin", "/");
  if (taskset === undefined || nodes.some(({ cpusOfRanks }) => cpusOfRanks === undefined)) return undefined;
  const lists = nodes.flatMap(({ cpusOfRanks }) => cpusOfRanks!).map((cpus) => cpus.join());
  return `set -- ${lists.join(" ")}; shift "$SLURM_PROCID"; ${taskset} -cp "$1" $$ >/dev/null || exit`;
}
