import type { Flags } from "../cluster-flags.js";

export interface RunFlags extends Flags {
  jobs?: number;
  checkpoint?: string;
  reuse?: boolean;
  unordered?: boolean;
  null?: boolean;
  retries?: number;
  timeout?: string;
  taskGpus?: number;
}
