// What a cluster leaves on disk while it has jobs, so that they can be found after its whole host has gone.
import { rmSync } from "node:fs";
import { join } from "node:path";
import type { SystemSpec } from "../../batch/system.js";
import { messageOf } from "../../common/errors.js";
import { notify } from "../../common/notify.js";
import type { Remains } from "./guardian.js";
import { beat, thisProcess } from "../../host/liveness.js";
import { replaceStored, type Stored } from "../../host/versioned-json.js";

export interface TraceContents extends Stored {
  tagPrefix: string;
  system: SystemSpec;
}

export const tracePath = (directory: string): string => join(directory, "driver.json");

export function removeTrace(directory: string): void {
  rmSync(tracePath(directory), { force: true });
}

export class Trace {
  #directory?: string;
  #system?: string;
  #stopBeating?: () => void;

  update({ directory, tagPrefix, system }: Remains): void {
    if (!directory || !system || JSON.stringify(system) === this.#system) return;
    this.#directory = directory;
    this.#system = JSON.stringify(system);
    try {
      const contents: TraceContents = { holder: thisProcess(), tagPrefix, system };
      replaceStored(tracePath(directory), contents);
      this.#stopBeating ??= beat(tracePath(directory));
    } catch (error) {
      notify(`Should this host fail, \`batchpool stop\` will not find the cluster's jobs. ${messageOf(error)}`);
    }
  }

  /** It stays if jobs may have. */
  end(isClean: boolean): void {
    this.#stopBeating?.();
    if (isClean && this.#directory) removeTrace(this.#directory);
  }
}
