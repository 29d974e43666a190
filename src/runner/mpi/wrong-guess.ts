// Where a program's MPI is only guessed, a wrong guess must fail. Otherwise each rank would run as a world of one.
import type { MpiFamily } from "./flavour.js";

/** The other family takes each for the name of something that does not exist, and prints it. */
const MARKS: Record<MpiFamily, string> = {
  MPICH: "batchpool-took-this-program-for-MPICH",
  "Open MPI": "batchpool-took-this-program-for-Open-MPI",
};

/** Variables with which the other family's `MPI_Init` fails. */
export function variablesThatAdmitOnly(family: MpiFamily): Record<string, string> {
  if (family === "Open MPI") return { PMI_PORT: MARKS[family] };
  // A lone Open MPI rank otherwise starts a daemon to print its messages, and that sometimes loses them.
  return { OMPI_MCA_pml: MARKS[family], OMPI_MCA_ess_singleton_isolated: "1" };
}

/** The ranks print so much that an error's message, which has only the end of their stderr, may lack the mark. */
export function explainWrongGuess(printed: string[]): string | undefined {
  const mark = Object.values(MARKS).find((each) => {
    // After an equals sign or a quote, it is only a script that prints its environment.
    const complaint = new RegExp(`(?<![="'])${each}`);
    return printed.some((text) => complaint.test(text));
  });
  if (mark === undefined) return undefined;
  return (
    `Its ranks were started for the wrong MPI (${mark}). ` +
    "Put its own MPI first on the PATH, or set the cluster's `mpiLauncher`."
  );
}
