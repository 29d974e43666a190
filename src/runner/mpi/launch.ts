// Turns the request for a program into one for the launcher that starts it as the ranks of an MPI task.
//
// No launcher is given the user's words, since each takes some for its own, such as a colon. It starts a shell, whose
// script has them quoted, and which becomes the program once it has set up the rank.
import { existsSync } from "node:fs";
import { basename, dirname, resolve } from "node:path";
import { joinShell, quoteShell } from "../../common/shell.js";
import { findProgram } from "../../host/find-program.js";
import { countRanks, type RankPlacement } from "../../protocol/mpi.js";
import type { ProgramRequest } from "../kinds/command-program.js";
import { tellWorker } from "../pipe.js";
import { findLinkedMpi, findMpiexec } from "./flavour.js";
import type { LinkedMpi, MpiFamily, Surroundings } from "./flavour.js";
import { isMpirun } from "./own-mpirun.js";
import { bindingLine, choosePlugin, srunLine, variablesOfSteps, withoutSlurmVariables } from "./srun.js";
import { variablesThatAdmitOnly } from "./wrong-guess.js";

/** How one kind of launcher starts the ranks. */
interface Launch {
  /** The words before the rank's command. */
  line: string[];
  /** Changes to the launcher's environment. */
  env: ProgramRequest["env"];
  /** What each rank is to have, whatever its launcher has set. */
  rankVariables?: Record<string, string>;
  /** A shell line to run before the rank's program. */
  setUp?: string;
}

interface MpiTask {
  /** As the user has named it. */
  file: string;
  /** Absolute. */
  program: string;
  /** The task's `env` option, and the variables that describe the task. */
  ownEnv: ProgramRequest["env"];
  surroundings: Surroundings;
  placement: RankPlacement;
  hasGpus: boolean;
}

/** Each keeps its ranks on this node, whatever job it is in, and binds them to no CPUs: it knows of no other task. */
const MPIEXEC_FLAGS: Record<MpiFamily, (ranks: number) => string[]> = {
  "Open MPI": (ranks) => ["--host", `localhost:${ranks}`, "--oversubscribe", "--bind-to", "none"],
  MPICH: () => ["-launcher", "fork", "-hosts", "localhost"],
};

/** Throws why the ranks cannot start. */
export async function requestForRanks(
  request: ProgramRequest,
  placement: RankPlacement,
  hasGpus: boolean,
): Promise<ProgramRequest> {
  const { file, args, env: ownEnv } = request;
  if (isMpirun(file) || basename(file) === "srun") {
    throw new Error(`Each rank would start its own ${basename(file)}. With \`ranks\`, give only the MPI program.`);
  }
  const surroundings = { env: { ...process.env, ...ownEnv }, cwd: request.cwd ?? process.cwd() };
  const task = { file, program: locate(file, surroundings), ownEnv, surroundings, placement, hasGpus };
  const { line, env, rankVariables = {}, setUp } = await chooseLaunch(task);

  const exports = Object.entries(rankVariables).map(([name, value]) => `export ${name}=${quoteShell(value)}`);
  const script = [...exports, setUp ?? [], `exec ${joinShell([task.program, ...args])}`].flat().join("; ");
  const [launcher = "", ...words] = line;
  return { ...request, file: launcher, args: [...words, "/bin/sh", "-c", script], env: { ...env, ...ownEnv } };
}

/** Otherwise a missing program would be reported by each rank's shell, among the launcher's own complaints. */
function locate(file: string, { env, cwd }: Surroundings): string {
  const path = resolve(cwd, file);
  const isPath = file.includes("/");
  const found = isPath ? findProgram(basename(path), ".", dirname(path)) : findProgram(file, env.PATH, cwd);
  if (found !== undefined && existsSync(cwd)) return found;
  if (isPath && existsSync(path)) throw Object.assign(new Error(`${file} is not executable.`), { code: "EACCES" });
  throw Object.assign(new Error(`There is no program ${file}${isPath ? "" : " on the PATH"}.`), { code: "ENOENT" });
}

async function chooseLaunch(task: MpiTask): Promise<Launch> {
  const { launcher, step, nodes } = task.placement;
  if (launcher !== undefined) return launchBySite(launcher, task);
  const mpi = await findLinkedMpi(task.program, task.surroundings);
  // A worker in a container may be in a Slurm job and have no srun.
  const srun = step && findProgram("srun", process.env.PATH, "/");
  if (srun !== undefined) return launchBySrun(srun, mpi, task);
  if (nodes.length === 1) return launchByMpiexec(mpi, task);
  throw new Error(
    "Ranks on several nodes need Slurm's srun, which this worker lacks. Set the cluster's `mpiLauncher`.",
  );
}

async function launchBySrun(srun: string, mpi: LinkedMpi | undefined, task: MpiTask): Promise<Launch> {
  const { placement, ownEnv, surroundings } = task;
  const rankVariables = variablesOfSteps(placement, task.hasGpus);
  let plugin = ownEnv.SLURM_MPI_TYPE ?? (mpi && (await choosePlugin(srun, mpi)));
  if (plugin === undefined) {
    const family = (await findMpiexec(undefined, surroundings))?.family;
    plugin = family && (await choosePlugin(srun, { family, plugins: [family === "MPICH" ? "pmi2" : "pmix"] }, false));
    if (family && plugin) Object.assign(rankVariables, variablesThatAdmitOnly(family));
    // The worker's own srun may have set this variable too, so it is no more than a default.
    plugin ??= process.env.SLURM_MPI_TYPE;
    const what = plugin === undefined ? "Slurm's default plugin" : `\`srun --mpi=${plugin}\``;
    const wayOut = "Name the plugin in the task's `env` as SLURM_MPI_TYPE, or set the cluster's `mpiLauncher`.";
    tellOfGuess(task, what, wayOut);
  }
  const line = srunLine(srun, placement, plugin);
  return { line, env: withoutSlurmVariables(), rankVariables, setUp: bindingLine(placement) };
}

async function launchByMpiexec(mpi: LinkedMpi | undefined, task: MpiTask): Promise<Launch> {
  const mpiexec = await findMpiexec(mpi, task.surroundings);
  if (mpiexec === undefined) {
    const what = mpi === undefined ? "There is no mpiexec" : `It was built with ${mpi.family}, whose mpiexec is not`;
    throw new Error(`${what} on the PATH. Install or load that MPI, or set the cluster's \`mpiLauncher\`.`);
  }
  const { path, family } = mpiexec;
  const isGuess = mpi === undefined || family === undefined;
  if (isGuess) tellOfGuess(task, path, "Put its own MPI first on the PATH, or set the cluster's `mpiLauncher`.");
  const ranks = countRanks(task.placement);
  return {
    line: [path, ...(family ? MPIEXEC_FLAGS[family](ranks) : []), "-n", String(ranks)],
    env: { ...withoutSlurmVariables(), I_MPI_PIN: "off" },
    rankVariables: isGuess && family ? variablesThatAdmitOnly(family) : {},
  };
}

/** `launcher` is the `mpiLauncher` option, which is shell text. */
function launchBySite(launcher: string, { placement, hasGpus }: MpiTask): Launch {
  const { nodes, coresPerRank, step } = placement;
  const values: Record<string, string | number> = {
    ranks: countRanks(placement),
    cores: coresPerRank,
    nodes: nodes.length,
    ranksPerNode: nodes[0]!.ranks,
    hosts: nodes.map(({ name }) => name).join(),
    slots: nodes.map(({ name, ranks }) => `${name}:${ranks}`).join(),
  };
  const text = launcher.replaceAll(/(?<!\$)\{(\w+)\}/g, (whole, name: string) =>
    Object.hasOwn(values, name) ? quoteShell(String(values[name])) : whole,
  );
  const line = ["/bin/sh", "-c", `${text.trimEnd()} "$@"`, "mpiLauncher"];
  if (step === undefined) return { line, env: {} };

  // This launcher is to see the whole job, and any step that it starts must not wait for the workers' own.
  const env = { ...withoutSlurmVariables({ keepsJob: true }), SLURM_OVERLAP: "1", SLURM_JOB_NAME: step.name };
  return { line, env, rankVariables: variablesOfSteps(placement, hasGpus) };
}

/** The driver prints each such text once. */
function tellOfGuess({ file }: MpiTask, launcher: string, wayOut: string): void {
  const text =
    `Nothing shows which MPI \`${basename(file)}\` uses, so its ranks are started with ${launcher}. ` +
    `Check once that they see the right number of ranks: with the wrong launcher, each may run alone. ${wayOut}`;
  tellWorker({ type: "notice", text });
}
