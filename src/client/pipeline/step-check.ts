// Compares a step with what the cache has recorded of it.
import type { FileLook } from "../../host/file-viewer.js";
import { decodeIfKept, encodeValue } from "../../values/codec.js";
import type { Inline } from "../../values/types.js";
import type { StoredFiles, TaskRecipe, TaskRecord } from "../cache/records.js";
import type { CachedTask } from "../cache/task-cache.js";
import { renumbered } from "../checkpoint/kept-values.js";
import type { FileSurvey } from "./file-survey.js";
import { digestsAt } from "./programs.js";
import type { PipelineServices } from "./services.js";
import type { StepPlan } from "./step-plan.js";

export type CheckResult =
  | { kind: "upToDate"; result: Inline }
  | { kind: "changed"; reason: string }
  /** All else is as it was, and these large files must be read. */
  | { kind: "undecided"; files: FileLook[] };

/** A step as it is now. */
export interface PresentStep {
  plan: StepPlan;
  /** Its key in the cache. */
  key: string;
  recipe: TaskRecipe;
  programs: TaskRecord["programs"];
}

export class StepCheck {
  readonly #step: PresentStep;
  readonly #survey: FileSurvey;
  readonly #services: PipelineServices;

  constructor(step: PresentStep, survey: FileSurvey, services: PipelineServices) {
    this.#step = step;
    this.#survey = survey;
    this.#services = services;
  }

  /** Each file of the cache may have a record, and any that fits will do. */
  async run(): Promise<CheckResult> {
    let best: CheckResult | undefined;
    for (const cached of this.#services.cache.tasksOf(this.#step.key)) {
      const result = await this.#compareWith(cached);
      if (result.kind === "upToDate") return result;
      if (best === undefined || result.kind === "undecided") best = result;
    }
    return best ?? { kind: "changed", reason: "no earlier run is recorded" };
  }

  async #compareWith(cached: CachedTask): Promise<CheckResult> {
    const { record } = cached;
    const { plan } = this.#step;
    const unread: FileLook[] = [];
    const reason =
      this.#changeOfRecipe(record) ??
      (await this.#changeOfPrograms(record)) ??
      (await this.#changeOfFiles("input", plan.inputs, record.inputs, unread)) ??
      (await this.#changeOfFiles("output", plan.outputs, record.outputs, unread));
    if (reason !== undefined) return { kind: "changed", reason };
    if (unread.length > 0) return { kind: "undecided", files: unread };
    const stored = cached.readResult();
    const result = stored && this.#withPresentClasses(stored.value);
    return result ? { kind: "upToDate", ...result } : { kind: "changed", reason: "its result cannot be read back" };
  }

  #changeOfRecipe(record: TaskRecipe): string | undefined {
    const { recipe, plan } = this.#step;
    if (record.code !== recipe.code) return "code changed";
    if (record.captured !== recipe.captured) return "a captured value changed";
    if (record.args !== recipe.args) return plan.command ? "command line changed" : "arguments changed";
    if (record.env !== recipe.env) return "env changed";
    return record.options === recipe.options ? undefined : "its directory or an option changed";
  }

  async #changeOfPrograms({ programs, onWorker }: TaskRecord): Promise<string | undefined> {
    let changed = firstDifference(programs, this.#step.programs);
    if (changed === undefined && onWorker !== undefined) {
      if (onWorker.prologue !== this.#services.prologueKey)
        return "the jobs' prologue changed, which chooses its program";
      const digests = await digestsAt(Object.keys(onWorker.programs), this.#survey, this.#step.plan);
      changed = firstDifference(onWorker.programs, digests);
    }
    return changed === undefined ? undefined : `program or script changed: ${changed}`;
  }

  /** Adds to `unread` the files that are too large to read here. */
  async #changeOfFiles(
    role: "input" | "output",
    declared: string[],
    recorded: StoredFiles,
    unread: FileLook[],
  ): Promise<string | undefined> {
    const { paths, digests } = this.#services;
    for (const path of declared) {
      const look = this.#survey.look(path);
      if (look === undefined) return `${role} missing: ${paths.shown(path)}`;
      if (!Object.hasOwn(recorded, paths.stored(path))) return `${role} added: ${paths.shown(path)}`;
      const { size, digest } = recorded[paths.stored(path)]!;
      if (look.size !== size) return `${role} changed: ${paths.shown(path)}`;
      const isQuick = this.#survey.isQuickToRead(look);
      const contents = isQuick ? await this.#survey.read(look, this.#step.plan) : digests.contentsOf(look);
      if (contents === undefined) unread.push(look);
      else if (contents.digest !== digest) return `${role} changed: ${paths.shown(path)}`;
    }
    if (Object.keys(recorded).length === declared.length) return undefined;
    const kept = new Set(declared);
    const removed = Object.keys(recorded)
      .map((stored) => paths.absolute(stored))
      .find((path) => !kept.has(path));
    return `${role} removed: ${paths.shown(removed!)}`;
  }

  #withPresentClasses(stored: Inline): { result: Inline } | undefined {
    const kept = decodeIfKept(stored);
    if (kept === undefined) return { result: stored };
    const { keeper } = this.#step.plan;
    const present = keeper && renumbered(kept, keeper);
    return present && { result: encodeValue(present, "the result") };
  }
}

function firstDifference(before: Record<string, unknown>, now: Record<string, unknown>): string | undefined {
  return [...Object.keys(now), ...Object.keys(before)].find((name) => before[name] !== now[name]);
}
