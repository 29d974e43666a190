// Which MPI a program was built with. Ranks find each other only through a launcher that speaks their MPI's protocol.
// With another, each may run as a world of one, and exit with 0.
import { delimiter, dirname, join, resolve } from "node:path";
import { runBatchCommand } from "../../host/batch-command.js";
import { findProgram } from "../../host/find-program.js";

/** MPICH stands for its descendants too, such as Intel MPI and MVAPICH. */
export type MpiFamily = "Open MPI" | "MPICH";

/** The environment and the directory in which a program is to start. */
export interface Surroundings {
  env: NodeJS.ProcessEnv;
  cwd: string;
}

export interface LinkedMpi {
  family: MpiFamily;
  /** Those of srun's `--mpi` plugins with which it either works or fails aloud, best first. */
  plugins: string[];
  /** Where its own programs are, if it has the usual layout. */
  binDirectory: string;
}

export interface Mpiexec {
  path: string;
  family: MpiFamily | undefined;
}

/** Debian gives each MPI's launcher a name of its own. */
const MPIEXEC_NAMES = ["mpiexec", "mpiexec.openmpi", "mpiexec.mpich", "mpiexec.hydra"];
/** Such as `libmpi.so.40 => /usr/lib/libmpi.so.40 (0x7f...)`. */
const MPI_LIBRARY = /^\s*(libmpi(?:ch)?\.so\S*) => (\/.*) \(0x\w+\)$/m;

const familiesOfLaunchers = new Map<string, MpiFamily | undefined>();

/** Gives nothing for a script, a static program, or one that loads MPI later, as Python does. */
export async function findLinkedMpi(program: string, surroundings: Surroundings): Promise<LinkedMpi | undefined> {
  const ldd = findProgram("ldd", process.env.PATH, "/");
  if (ldd === undefined) return undefined;
  const { stdout } = await runBatchCommand([ldd, program], surroundings);
  return readLinkedMpi(stdout);
}

export function readLinkedMpi(lddOutput: string): LinkedMpi | undefined {
  const [, name, path = ""] = MPI_LIBRARY.exec(lddOutput) ?? [];
  if (name === undefined) return undefined;
  const binDirectory = join(dirname(path), "../bin");
  const links = (library: string): boolean => lddOutput.includes(`${library}.so`);
  // Open MPI 5 has no libopen-rte. It has dropped PMI-2, under which its ranks run apart.
  if (links("libopen-rte")) return { family: "Open MPI", plugins: ["pmix", "pmi2"], binDirectory };
  if (links("libopen-pal")) return { family: "Open MPI", plugins: ["pmix"], binDirectory };
  if (!/^libmpich|\.so\.12$/.test(name)) return undefined;
  return { family: "MPICH", plugins: [links("libpmix") ? "pmix" : "pmi2"], binDirectory };
}

/** The launcher of that MPI, or else the first on the PATH, unless that is known to be another MPI's. */
export async function findMpiexec(
  mpi: LinkedMpi | undefined,
  surroundings: Surroundings,
): Promise<Mpiexec | undefined> {
  const { env, cwd } = surroundings;
  const directories = [mpi?.binDirectory ?? [], env.PATH?.split(delimiter) ?? []].flat();
  let unknown: Mpiexec | undefined;
  for (const directory of directories) {
    for (const name of MPIEXEC_NAMES) {
      const path = findProgram(name, resolve(cwd, directory), cwd);
      if (path === undefined) continue;
      const family = await familyOfLauncher(path, surroundings);
      if (mpi === undefined || family === mpi.family) return { path, family };
      if (family === undefined) unknown ??= { path, family };
    }
  }
  return unknown;
}

async function familyOfLauncher(path: string, surroundings: Surroundings): Promise<MpiFamily | undefined> {
  if (familiesOfLaunchers.has(path)) return familiesOfLaunchers.get(path);
  const { stdout, failure } = await runBatchCommand([path, "--version"], surroundings);
  let family: MpiFamily | undefined;
  if (/OpenRTE|Open MPI/.test(stdout)) family = "Open MPI";
  else if (/HYDRA|Intel\(R\) MPI/.test(stdout)) family = "MPICH";
  if (failure === undefined) familiesOfLaunchers.set(path, family);
  return family;
}
