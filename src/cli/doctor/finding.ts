import type { ClusterDefinition, ClusterKind } from "../../cluster/definition.js";
import { flagFor } from "../cluster-flags.js";

export type DoctorCheck =
  "commands" | "request" | "job" | "prologue" | "node" | "addon" | "directory" | "network" | "clean-up";

export interface Finding {
  check: DoctorCheck;
  status: "ok" | "failed" | "skipped";
  message: string;
  /** For a failure: the cluster option that mends it, and how. */
  option?: string;
  fix?: string;
}

export const passed = (check: DoctorCheck, message: string): Finding => ({ check, status: "ok", message });
export const skipped = (check: DoctorCheck, message: string): Finding => ({ check, status: "skipped", message });

/** `advice` follows the option's name, as in "must name a partition". */
export function failed(check: DoctorCheck, message: string, option: string, advice: string): Finding {
  return { check, status: "failed", message, option, fix: `${flagFor(option)} (\`${option}\`) ${advice}` };
}

/** The cluster that the doctor was asked about. */
export interface DoctorContext {
  system: string;
  kind: ClusterKind;
  /** As they were written, with those of the configuration file among them. */
  options: Record<string, unknown>;
  /** What the options come to: the parsed `settings`, and the `batchSystem` that they describe. */
  definition: ClusterDefinition;
}
