import { join } from "node:path";
import { execa } from "execa";
import { scratchDirectory } from "../support/scratch.js";

/** The labs run as root, which Open MPI wants confirmed. */
export const AS_ROOT = { OMPI_ALLOW_RUN_AS_ROOT: "1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM: "1" };

/** Builds fixtures/world.c with both of Debian's MPIs. */
export async function buildPrograms(onFinished) {
  const directory = scratchDirectory(onFinished);
  const build = async (mpi) => {
    await execa(`mpicc.${mpi}`, [join(import.meta.dirname, "fixtures/world.c"), "-o", join(directory, mpi)]);
    return join(directory, mpi);
  };
  return { openMpi: await build("openmpi"), mpich: await build("mpich") };
}

/** The names of a job's steps, less its script and its workers. */
export async function stepsOfTasks(jobId) {
  const { stdout } = await execa("squeue", ["--steps", "--noheader", `--jobs=${jobId}`, "--format=%j"]);
  return stdout.split("\n").filter((name) => !["", "batch", "node"].includes(name));
}

export const sortedLines = ({ stdout }) => stdout.split("\n").sort();
