// Who runs a project's scheduler. File locks do not work on every shared file system, and a stale lock file cannot be
// deleted without a race. So each scheduler creates the lease after the last, and the highest number holds.
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Plan } from "./plan.js";
import { listDirectory, type Project } from "./project.js";
import { createStored, readStored, replaceStored, type ProcessRecord } from "../host/versioned-json.js";

export interface Lease extends ProcessRecord {
  version: string;
  state: "starting" | "running" | "stopping" | "ended";
  /** Why it stops. */
  reason?: string;
  plan: Plan;
  /** The cluster's own subdirectory, and the start of its jobs' tags. A successor may take both over. */
  directory: string;
  tagPrefix: string;
}

/** One lease on disk. Number 0 comes before the first. */
export class LeaseFile {
  readonly path: string;
  readonly #stopPath: string;

  constructor(
    readonly project: Project,
    readonly number: number,
  ) {
    this.path = join(project.stateDirectory, `lease-${number}.json`);
    this.#stopPath = join(project.stateDirectory, `stop-${number}`);
  }

  static latest(project: Project): LeaseFile {
    return new LeaseFile(project, Math.max(0, ...numbersIn(listDirectory(project.stateDirectory))));
  }

  read(): Lease | undefined {
    return readStored<Lease>(this.path);
  }

  write(lease: Lease): void {
    replaceStored(this.path, lease);
  }

  next(): LeaseFile {
    return new LeaseFile(this.project, this.number + 1);
  }

  /** Creates this file, and deletes the earlier ones. Gives false if another process was first. */
  claim(lease: Lease): boolean {
    if (!createStored(this.path, lease)) return false;
    // A slow process can create a number that has been used and deleted since it looked.
    const numbers = numbersIn(listDirectory(this.project.stateDirectory));
    if (Math.max(...numbers) > this.number) return false;
    for (const number of numbers) {
      if (number < this.number) new LeaseFile(this.project, number).#remove();
    }
    return true;
  }

  /** Reaches its holder even from a host that has no route to it. */
  requestStop(): void {
    writeFileSync(this.#stopPath, "");
  }

  /** What its holder has to know. */
  standing(): "held" | "stop requested" | "superseded" | "deleted" {
    const entries = listDirectory(this.project.stateDirectory);
    const numbers = numbersIn(entries);
    if (Math.max(...numbers) > this.number) return "superseded";
    if (!numbers.includes(this.number)) return "deleted";
    return entries.includes(`stop-${this.number}`) ? "stop requested" : "held";
  }

  #remove(): void {
    for (const path of [this.path, this.#stopPath]) rmSync(path, { force: true });
  }
}

function numbersIn(entries: string[]): number[] {
  return entries.flatMap((entry) => /^lease-(\d{1,15})\.json$/.exec(entry)?.[1] ?? []).map(Number);
}
