import { flagFor } from "../cluster-flags.js";

export type Check =
  "commands" | "request" | "job" | "prologue" | "node" | "addon" | "directory" | "network" | "clean-up";

export interface Finding {
  check: Check;
  status: "ok" | "failed" | "skipped";
  message: string;
  /** For a failure: the cluster option that mends it, and how. */
  option?: string;
  fix?: string;
}

export const passed = (check: Check, message: string): Finding => ({ check, status: "ok", message });
export const skipped = (check: Check, message: string): Finding => ({ check, status: "skipped", message });

/** `advice` follows the option's name, as in "must name a partition". */
export function failed(check: Check, message: string, option: string, advice: string): Finding {
  return { check, status: "failed", message, option, fix: `${flagFor(option)} (\`${option}\`) ${advice}` };
}

/** A cluster's options, with those of its configuration file among them. */
export interface DoctorContext {
  system: string;
  options: Record<string, unknown>;
}

/** An option that takes words, as a list. */
export function wordsOf(value: unknown): string[] {
  return typeof value === "string" ? value.trim().split(/\s+/) : ((value as string[] | undefined) ?? []);
}
