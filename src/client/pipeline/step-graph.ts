// Which earlier steps a new one must wait for because of its files.
import { invalidOption } from "../../common/errors.js";
import { coveringPath } from "../../common/paths.js";
import { FileViewer, isUntouched, sightingOf, type Sighting } from "../../host/file-viewer.js";
import type { ProjectPaths } from "../cache/project-paths.js";
import type { StepEnd } from "../held-task.js";
import { wordsOfCommand } from "./command-words.js";
import { firstReasonOf, whenMade, type Prerequisite } from "./prerequisites.js";
import { Producers, type Production } from "./producers.js";
import { pathsOf } from "./programs.js";
import type { StepPlan } from "./step-plan.js";
import type { PipelineStep } from "./step.js";

export interface FileWaits {
  prerequisites: Prerequisite[];
  /** The inputs that no earlier step is going to make. */
  givenInputs: string[];
}

export class StepGraph {
  readonly #paths: ProjectPaths;
  /** Steps that have succeeded are removed. Others stay until a later step declares their outputs. */
  readonly #producers = new Producers<PipelineStep>();
  readonly #removers = new WeakMap<PipelineStep, () => void>();
  /** The unfinished steps that have a `log`, by its path. */
  readonly #logs = new Map<string, PipelineStep>();
  /** Steps that are submitted together share their wait for a directory of many outputs, until one is added to it. */
  readonly #sharedWaits = new Map<string, { additions: number; wait: Prerequisite }>();
  /** What was at each output of a step when that failed. */
  readonly #leftBehind = new WeakMap<PipelineStep, Map<string, Sighting | undefined>>();

  constructor(paths: ProjectPaths) {
    this.#paths = paths;
  }

  /** Throws, and adds nothing, if an unfinished step writes to the same place. */
  add(step: PipelineStep): FileWaits {
    const { plan } = step;
    const prerequisites = plan.outputs.flatMap((path) => this.#waitsToWrite(path));
    if (plan.log !== undefined) this.#addLog(plan.log, step);
    const givenInputs: string[] = [];
    for (const path of plan.inputs) {
      const waits = this.#waitsToRead(path, plan);
      if (waits.length === 0) givenInputs.push(path);
      for (const wait of waits) prerequisites.push(wait);
    }
    for (const path of scriptsOf(plan)) {
      const { around } = this.#producers.overlapping(path, "input");
      prerequisites.push(...this.#waitsFor(around, plan));
    }
    if (plan.outputs.length > 0) this.#removers.set(step, this.#producers.add(step, plan.outputs));
    return { prerequisites, givenInputs };
  }

  onEnded(step: PipelineStep, end: StepEnd): void {
    if (step.plan.log !== undefined) this.#logs.delete(step.plan.log);
    if (end.kind === "ran" || end.kind === "upToDate") this.#removers.get(step)?.();
    if (end.kind !== "failed") return;
    const noteWhatIsLeft = (): void => {
      const viewer = new FileViewer();
      this.#leftBehind.set(step, new Map(step.plan.outputs.map((path) => [path, sightingAt(path, viewer)])));
    };
    if (step.stopping) void step.stopping.then(noteWhatIsLeft);
    else noteWhatIsLeft();
  }

  /** A task empties its log when it starts, so one that shared it would lose its output. */
  #addLog(path: string, step: PipelineStep): void {
    const other = this.#logs.get(path);
    if (other !== undefined) {
      const fix = `${other.label} has not finished, and has it as its log too. Give each task its own, in a map with a function.`;
      throw invalidOption("log", this.#paths.shown(path), fix);
    }
    this.#logs.set(path, step);
  }

  #waitsToWrite(path: string): Prerequisite[] {
    const { around, within } = this.#producers.overlapping(path, "output");
    return [...around, ...within].flatMap(({ path: theirs, maker }) => {
      if (maker.end !== undefined) return maker.stopping?.then(() => undefined) ?? [];
      const what = theirs === path ? "it" : this.#paths.shown(theirs);
      const fix = `${maker.label} has not finished, and has ${what} as an output too. Give each task outputs of its own.`;
      throw invalidOption("outputs", this.#paths.shown(path), fix);
    });
  }

  #waitsToRead(path: string, reader: StepPlan): Prerequisite[] {
    const key = `${reader.isDry} ${path}`;
    const shared = this.#sharedWaits.get(key);
    if (shared && shared.additions === this.#producers.additionsWithin(path)) return [shared.wait];
    const { around, within } = this.#producers.overlapping(path, "input");
    const waits = this.#waitsFor([...around, ...within], reader);
    if (waits.length <= 1 || around.length > 0) return waits;
    const wait = firstReasonOf(waits);
    if (this.#sharedWaits.size === 0) queueMicrotask(() => this.#sharedWaits.clear());
    this.#sharedWaits.set(key, { additions: this.#producers.additionsWithin(path), wait });
    return [wait];
  }

  #waitsFor(outputs: Production<PipelineStep>[], reader: StepPlan): Prerequisite[] {
    const needed = outputs.filter((output) => isPending(output, reader) || this.#hasFailedToMake(output));
    return needed.map(({ path, maker }) => {
      maker.plan.onDependedOn?.();
      return whenMade(this.#paths.shown(path), maker);
    });
  }

  /** An older version of the output may still be there. If the script has put another in its place, that is used. */
  #hasFailedToMake({ path, maker }: Production<PipelineStep>): boolean {
    if (maker.stopping) return true;
    const left = this.#leftBehind.get(maker);
    return left !== undefined && isUntouched(left.get(path), sightingAt(path, new FileViewer()));
  }
}

/** Within a dry run, a step that would run stays in the way of those that need it. */
function isPending({ maker }: Production<PipelineStep>, reader: StepPlan): boolean {
  return maker.end === undefined || (maker.end.kind === "wouldRun" && reader.isDry);
}

/** A program may be the output of an earlier step. */
function scriptsOf({ command, cwd, outputs }: StepPlan): string[] {
  const words = command?.line.filter((word) => typeof word === "string") ?? [];
  const { scripts, wrapped } = wordsOfCommand(words);
  const own = new Set(outputs);
  return pathsOf([...scripts, ...wrapped], cwd).filter((path) => !coveringPath(path, own));
}

function sightingAt(path: string, viewer: FileViewer): Sighting | undefined {
  try {
    return sightingOf(viewer.look(path));
  } catch {
    // A step that needs the file reports why it cannot be read.
    return undefined;
  }
}
