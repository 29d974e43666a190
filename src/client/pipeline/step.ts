// One step's life in the driver. pipeline.ts has an overview.
import { BatchpoolError, messageOf, type ErrorCode } from "../../common/errors.js";
import { notify } from "../../common/notify.js";
import { FileViewer } from "../../host/file-viewer.js";
import { setAsideOrWarn } from "../../host/incomplete.js";
import type { CommandResult } from "../../protocol/command.js";
import type { HeldFate } from "../../protocol/messages.js";
import type { StepResult } from "../../protocol/step.js";
import { decodeInline, encodeValue } from "../../values/codec.js";
import { failure } from "../../values/failure.js";
import type { Inline, Outcome } from "../../values/types.js";
import type { HeldStep, HeldTask, StepEnd } from "../held-task.js";
import { recordStep, whenOutputsAreVisible } from "./conclusion.js";
import { StepDecider, type StepDecision, type StepRelease } from "./decision.js";
import { EarlierFailure, errorAfter, type Prerequisite } from "./prerequisites.js";
import type { PipelineServices } from "./services.js";
import type { StepPlan } from "./step-plan.js";

export class PipelineStep implements HeldStep {
  readonly plan: StepPlan;
  readonly ended: Promise<StepEnd>;
  end?: StepEnd;
  storedResult?: { value: Inline };
  /** Present from when its task is cancelled until no worker can be running that. */
  stopping?: Promise<void>;
  readonly #services: PipelineServices;
  readonly #onEnd: (step: PipelineStep, end: StepEnd) => void;
  #resolveEnded!: (end: StepEnd) => void;
  #task?: HeldTask;
  #onAttached?: (task: HeldTask) => void;
  /** Present while its task may be running. */
  #release?: StepRelease;
  #isConcluding = false;
  /** What the task is to fail with, if the step has decided that. The scheduler is sent only its code and message. */
  #ownError?: { error: unknown };

  constructor(plan: StepPlan, services: PipelineServices, onEnd: (step: PipelineStep, end: StepEnd) => void) {
    this.plan = plan;
    this.#services = services;
    this.#onEnd = onEnd;
    this.ended = new Promise((resolve) => {
      this.#resolveEnded = resolve;
    });
  }

  get label(): string {
    return this.plan.label;
  }

  get isDry(): boolean {
    return this.plan.isDry;
  }

  get isFromCache(): boolean {
    return this.end?.kind === "upToDate";
  }

  /** Never rejects. */
  async start(prerequisite: Prerequisite): Promise<void> {
    try {
      const obstacle = await prerequisite;
      if (obstacle !== undefined) return await this.#refuseToRun(obstacle);
      // A dry step's task may be waiting for a future that is rejected only when all steps have been listed.
      if (!this.isDry) await this.#whenAttached();
      const decision = await new StepDecider(this.plan, this.#services, () => this.end === undefined).decide();
      if (decision !== undefined) await this.#carryOut(decision);
    } catch (error) {
      await this.#fail(error instanceof EarlierFailure ? errorAfter(error, this.label) : error);
    }
  }

  attach(task: HeldTask): void {
    this.#task = task;
    this.#onAttached?.(task);
  }

  async takeResult([report, result]: StepResult, { hasEditedCode }: { hasEditedCode: boolean }): Promise<Inline> {
    const release = this.#release;
    if (report === null || release === undefined || this.end !== undefined) return result;
    if (report.hasFailed) {
      const { exitCode, signal = "no exit code" } = decodeInline(result) as CommandResult;
      const end = exitCode === undefined ? signal : `exit code ${exitCode}`;
      this.onFailed(new BatchpoolError("COMMAND_FAILED", `It ended with ${end}.`));
      return result;
    }
    this.#isConcluding = true;
    try {
      await whenOutputsAreVisible(release, report);
      if (!hasEditedCode) await recordStep(release, report, result, this.#services);
    } finally {
      this.#isConcluding = false;
    }
    await this.#endClaims();
    this.#finish({ kind: "ran" });
    return result;
  }

  onFailed(error: unknown): unknown {
    if (this.#ownError) return this.#ownError.error;
    if (this.end !== undefined) return error;
    this.#setOutputsAside();
    void this.#endClaims();
    this.#finish({ kind: "failed", error });
    return error;
  }

  stop(error: unknown): void {
    // A dry step is still listed, since the script need not wait for that. A task that has succeeded is still recorded.
    if (this.end !== undefined || this.isDry || this.#isConcluding) return;
    if (this.#release !== undefined && this.plan.outputs.length > 0) {
      this.stopping = new Promise((resolve) => {
        this.#task!.askWhenStopped((answer) => {
          if (answer?.mayHaveRun ?? true) this.#setOutputsAside();
          // Otherwise the task may write yet, and the claims are left for the next run to deal with.
          if (answer) void this.#endClaims();
          this.stopping = undefined;
          resolve();
        });
      });
    }
    this.#finish({ kind: "failed", error });
  }

  async #carryOut(decision: StepDecision): Promise<void> {
    if (decision.kind === "wouldRun") return this.#refuseToRun(decision.reason);
    if (decision.kind === "run") return this.#run(decision.release);
    if (this.end !== undefined) return;
    if (this.isDry) this.storedResult = { value: decision.result };
    this.#finish({ kind: "upToDate" });
    const result: StepResult = [null, decision.result];
    const task = await this.#whenAttached();
    task.settle("cached", (store) => encodeValue(result, "the result", store));
  }

  #run(release: StepRelease): void {
    this.#release = release;
    if (this.end !== undefined) return void this.#endClaims();
    this.#task!.run((store) => encodeValue(release.order, "the task's files", store));
  }

  /** This is a dry run, or an earlier step that this one needs is part of one. */
  async #refuseToRun(reason: string): Promise<void> {
    if (this.end !== undefined) return;
    if (this.isDry) notify(`Would run ${this.label}: ${reason}`);
    this.#finish({ kind: "wouldRun" });
    // A script that awaits the future ends at its rejection.
    await this.#services.surveys.whenIdle();
    await this.#sendError(new BatchpoolError("DRY_RUN", `${this.label} would run, but this is a dry run: ${reason}`));
  }

  async #fail(error: unknown): Promise<void> {
    if (this.end?.kind === "failed") return;
    void this.#endClaims();
    this.#finish({ kind: "failed", error });
    if (this.isDry) await this.#services.surveys.whenIdle();
    await this.#sendError(error);
  }

  async #sendError(error: unknown): Promise<void> {
    this.#ownError = { error };
    const task = await this.#whenAttached();
    const code = error instanceof BatchpoolError ? error.code : "DEPENDENCY_FAILED";
    task.settle(fateAfter(code), (): Outcome => failure(code, messageOf(error)));
  }

  #whenAttached(): HeldTask | Promise<HeldTask> {
    return (
      this.#task ??
      new Promise((resolve) => {
        this.#onAttached = resolve;
      })
    );
  }

  #setOutputsAside(): void {
    const viewer = new FileViewer();
    for (const output of this.#release?.order.outputs ?? []) setAsideOrWarn(output, viewer);
  }

  async #endClaims(): Promise<void> {
    const hasClaims = this.#release !== undefined && this.plan.outputs.length > 0;
    this.#release = undefined;
    if (hasClaims) await this.#services.cache.claims.end(this.plan.outputs);
  }

  #finish(end: StepEnd): void {
    if (this.end !== undefined) return;
    this.end = end;
    this.#onEnd(this, end);
    this.#resolveEnded(end);
  }
}

function fateAfter(code: ErrorCode): HeldFate {
  if (code === "DEPENDENCY_FAILED") return "dependent";
  return code === "CANCELLED" || code === "CLOSED" || code === "DRY_RUN" ? "cancelled" : "failed";
}
