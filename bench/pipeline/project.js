// A new directory of input files, in which batchpool or Snakemake runs two `cp` steps for each file.
import assert from "node:assert/strict";
import { mkdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { execa } from "execa";
import { range, seconds, temporaryDirectory } from "../support/measure.js";

export const STEPS_PER_FILE = 2;

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const contentsOf = (number) => `sample ${number}\n`;

export class Project {
  #directory = temporaryDirectory();
  #files;
  /** When each output was last changed. Absent before the first run. */
  #changeTimes;

  constructor(files) {
    this.#files = files;
    mkdirSync(join(this.#directory, "in"));
    for (const number of range(files)) writeFileSync(this.#pathOf("in", number), contentsOf(number));
  }

  /** Gives the seconds of the whole process, and its peak memory. */
  async runBatchpool() {
    const state = this.#changeTimes === undefined ? "done" : "cached";
    const run = await this.#run(process.execPath, [here("driver.js"), String(this.#files)]);
    const { states, peakMiB } = JSON.parse(run.stdout.split("\n").at(-1));
    assert.deepEqual(states, { [state]: STEPS_PER_FILE * this.#files });
    return { seconds: run.seconds, peakMiB };
  }

  /** Gives the seconds of the whole process. */
  async runSnakemake() {
    const args = ["-c2", "--quiet", "--snakefile", here("Snakefile"), "--config", `files=${this.#files}`];
    const run = await this.#run("snakemake", args);
    return { seconds: run.seconds };
  }

  async #run(program, args) {
    let result;
    const taken = await seconds(async () => (result = await execa(program, args, { cwd: this.#directory })));
    this.#checkOutputs();
    return { seconds: taken, stdout: result.stdout };
  }

  /** Every output must be a copy of its input, and only the first run may write one. */
  #checkOutputs() {
    const changeTimes = [];
    for (const folder of ["mid", "out"]) {
      for (const number of range(this.#files)) {
        const path = this.#pathOf(folder, number);
        assert.equal(readFileSync(path, "utf8"), contentsOf(number), `${path} is not a copy of its input.`);
        changeTimes.push(statSync(path).ctimeMs);
      }
    }
    this.#changeTimes ??= changeTimes;
    assert.deepEqual(changeTimes, this.#changeTimes, "A run with nothing to do has changed an output.");
  }

  #pathOf(folder, number) {
    return join(this.#directory, folder, `${number}.txt`);
  }
}
