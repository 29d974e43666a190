// A step is a task with `after`, `inputs`, `outputs`, `log`, `cache` or `dryRun`. A client's steps are its pipeline.
//
// The driver decides about each, so that a pipeline with nothing to do needs no worker. The scheduler is sent the task
// at once, and holds it meanwhile. That keeps its place in line, and counts it like any other.
//
// 1. The step waits for its prerequisites: `after`, its arguments, and the steps that make its inputs (step-graph.ts).
// 2. The driver looks at its files, and compares them with the cache (decision.ts, step-check.ts). If nothing has
//    changed, the held task is settled with the stored result.
// 3. Otherwise its outputs are claimed, and the task is let run with an order (protocol/step.ts). The runner reports the
//    contents of its files along with its result (runner/step.ts).
// 4. The driver waits until it sees the outputs, and records the step (conclusion.ts). If the task has failed or was
//    cancelled, the driver renames what it has written.
import { dirname } from "node:path";
import { notify } from "../../common/notify.js";
import type { ChannelOrigin } from "../../protocol/channel.js";
import { ProjectPaths } from "../cache/project-paths.js";
import { TaskCache } from "../cache/task-cache.js";
import { itemKey } from "../checkpoint/item-key.js";
import type { StepEnd } from "../held-task.js";
import { isProgressWanted } from "../progress/progress.js";
import { requireInput } from "./decision.js";
import { firstReasonOf, whenAllSucceeded, type Prerequisite } from "./prerequisites.js";
import type { PipelineServices } from "./services.js";
import { StepGraph } from "./step-graph.js";
import type { StepPlan } from "./step-plan.js";
import { PipelineStep } from "./step.js";
import { SurveyQueue } from "./survey-queue.js";
import { StepTally } from "./tally.js";
import { WorkerDigests, type DigestSubmitter } from "./worker-digests.js";

/** With no step for this long, the driver gives up its file of the cache. */
const IDLE_MS = 5000;

/** One listener serves them all at the exit of the process, since Node warns of a leak at more than ten. */
const unfinishedPipelines = new Set<() => void>();

function finishAll(): void {
  for (const finish of unfinishedPipelines) finish();
}

export class Pipeline {
  /** The client's working directory. */
  readonly cwd: string;
  /** The cluster's option. */
  readonly directory: string;
  readonly paths: ProjectPaths;
  readonly #services: PipelineServices;
  readonly #graph: StepGraph;
  readonly #tally = new StepTally();
  /** Those that have not ended, or whose tasks are still being stopped. */
  readonly #busy = new Set<PipelineStep>();
  readonly #idleTimer = setTimeout(() => this.#restIfIdle(), IDLE_MS).unref();
  #isClosed = false;

  constructor({ directory, prologue = "" }: ChannelOrigin, cwd: string, submitDigest: DigestSubmitter) {
    this.cwd = cwd;
    this.directory = directory;
    this.paths = new ProjectPaths(dirname(directory), cwd);
    const cache = new TaskCache(directory, this.paths);
    this.#services = {
      cache,
      paths: this.paths,
      surveys: new SurveyQueue(cache),
      digests: new WorkerDigests(cache, submitDigest),
      prologueKey: itemKey(prologue),
    };
    this.#graph = new StepGraph(this.paths);
    if (unfinishedPipelines.size === 0) process.on("exit", finishAll);
    unfinishedPipelines.add(this.#finish);
  }

  /** Throws if the step's outputs are another's. */
  add(plan: StepPlan): PipelineStep {
    const step = new PipelineStep(plan, this.#services, this.#onEnded);
    const { prerequisites, givenInputs } = this.#graph.add(step);
    const futures = plan.argumentFutures.filter((list) => list.length > 0);
    // A task that is waited for in another way may make files that it does not declare.
    const canCheckNow = plan.after.length === 0 && futures.length === 0;
    if (canCheckNow && prerequisites.length > 0 && givenInputs.length > 0) {
      prerequisites.push(this.#requireInputs(givenInputs, plan));
    }
    for (const list of futures) prerequisites.push(whenAllSucceeded(list, "argument"));
    if (plan.after.length > 0) prerequisites.push(whenAllSucceeded(plan.after, "after"));
    this.#busy.add(step);
    void step.start(firstReasonOf(prerequisites));
    return step;
  }

  /** A step that fails with `error`, as it would for a missing input. */
  addRefused(plan: StepPlan, error: Error): PipelineStep {
    const step = new PipelineStep(plan, this.#services, this.#onEnded);
    this.#busy.add(step);
    void step.start(Promise.reject(error));
    return step;
  }

  close(cause: Error): void {
    this.#isClosed = true;
    for (const step of this.#busy) {
      step.stop(cause);
      if (step.end !== undefined) this.#busy.delete(step);
    }
    this.#afterChange();
  }

  /** A mistyped input is reported now, and not after hours of waiting for the others. */
  #requireInputs(paths: string[], plan: StepPlan): Prerequisite {
    return this.#services.surveys.run((survey) => {
      for (const path of paths) requireInput(path, plan, survey, this.#services);
      return undefined;
    });
  }

  readonly #onEnded = (step: PipelineStep, end: StepEnd): void => {
    if (!this.#isClosed || step.isDry) this.#graph.onEnded(step, end);
    if (step.plan.recipe !== undefined || step.isDry) this.#tally.add(end);
    const release = (): void => {
      if (this.#busy.delete(step)) this.#afterChange();
    };
    if (step.stopping) void step.stopping.then(release);
    else release();
  };

  #afterChange(): void {
    if (this.#busy.size > 0) return;
    if (this.#isClosed) this.#finish();
    else this.#idleTimer.refresh();
  }

  #restIfIdle(): void {
    if (this.#busy.size === 0) this.#services.cache.store.close();
  }

  readonly #finish = (): void => {
    if (!unfinishedPipelines.delete(this.#finish)) return;
    if (unfinishedPipelines.size === 0) process.off("exit", finishAll);
    clearTimeout(this.#idleTimer);
    const { line } = this.#tally;
    if (line !== undefined && isProgressWanted) notify(line);
    const { cache, surveys } = this.#services;
    cache.store.close();
    // A step that was stopped in the middle of its decision may write to the cache yet.
    void surveys
      .whenIdle()
      .then(() => cache.store.whenWritten())
      .then(() => cache.store.close());
  };
}
