// Which daemon runs a project's scheduler. File locks do not work on every shared file system, and a stale lock file
// cannot be deleted without a race. So each daemon creates a lease file with the next number, and the highest counts.
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as v from "valibot";
import { listDirectory } from "../host/files.js";
import {
  createProcessRecord,
  readProcessRecord,
  replaceProcessRecord,
  type ProcessRecord,
} from "../host/process-record.js";
import type { DaemonPlan } from "./plan.js";
import type { Project } from "./project.js";

/** Its `holder` is the daemon. */
export interface Lease extends ProcessRecord {
  version: string;
  state: "starting" | "running" | "stopping" | "ended";
  /** Why it stops. */
  reason?: string;
  plan: DaemonPlan;
  /** The cluster's own subdirectory, and the start of its jobs' tags. A successor may take both over. */
  directory: string;
  tagPrefix: string;
}

/** `superseded`: a later lease exists, because another daemon took this one's for dead. */
export type LeaseStatus = "held" | "stop requested" | "superseded" | "deleted";

/** One lease on disk. They count from 1, and number 0 stands for none. */
export class LeaseFile {
  readonly project: Project;
  readonly number: number;
  readonly path: string;
  readonly #stopPath: string;

  constructor(project: Project, number: number) {
    this.project = project;
    this.number = number;
    this.path = join(project.stateDirectory, `lease-${number}.json`);
    this.#stopPath = join(project.stateDirectory, `stop-${number}`);
  }

  static latest(project: Project): LeaseFile {
    const numbers = leaseNumbersIn(listDirectory(project.stateDirectory));
    return new LeaseFile(project, Math.max(0, ...numbers));
  }

  read(): Lease | undefined {
    return readProcessRecord<Lease>(this.path, { directory: v.string() });
  }

  write(lease: Lease): void {
    replaceProcessRecord(this.path, lease);
  }

  next(): LeaseFile {
    return new LeaseFile(this.project, this.number + 1);
  }

  /** Creates this file, and deletes the earlier ones. Gives false if another process was first. */
  claim(lease: Lease): boolean {
    if (!createProcessRecord(this.path, lease)) return false;
    // A slow process can create a number that has been used and deleted since it looked.
    const numbers = leaseNumbersIn(listDirectory(this.project.stateDirectory));
    if (Math.max(...numbers) > this.number) return false;
    for (const number of numbers) {
      if (number < this.number) new LeaseFile(this.project, number).#remove();
    }
    return true;
  }

  /** Leaves a file that the daemon looks for, which works even from a host that has no route to it. */
  requestStop(): void {
    writeFileSync(this.#stopPath, "");
  }

  status(): LeaseStatus {
    const entries = listDirectory(this.project.stateDirectory);
    const numbers = leaseNumbersIn(entries);
    if (Math.max(...numbers) > this.number) return "superseded";
    if (!numbers.includes(this.number)) return "deleted";
    return entries.includes(`stop-${this.number}`) ? "stop requested" : "held";
  }

  #remove(): void {
    for (const path of [this.path, this.#stopPath]) rmSync(path, { force: true });
  }
}

function leaseNumbersIn(entries: string[]): number[] {
  return entries.flatMap((entry) => /^lease-(\d{1,15})\.json$/.exec(entry)?.[1] ?? []).map(Number);
}
