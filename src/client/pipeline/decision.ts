// Decides what becomes of a step whose prerequisites have ended, and prepares it if it is to run.
import { hostname } from "node:os";
import { BatchpoolError } from "../../common/errors.js";
import { notifyOnce } from "../../common/notify.js";
import { pathOfEntry, sightingOf, type FileLook } from "../../host/file-viewer.js";
import { INCOMPLETE_NAME } from "../../host/incomplete.js";
import type { StepOrder } from "../../protocol/step.js";
import type { Inline } from "../../values/types.js";
import { itemKey } from "../checkpoint/item-key.js";
import type { FileSurvey } from "./file-survey.js";
import { digestOfProgram, programsOf, type CommandPrograms } from "./programs.js";
import { completeRecipe } from "./recipe.js";
import type { PipelineServices } from "./services.js";
import { StepCheck, type CheckResult, type PresentStep } from "./step-check.js";
import type { StepPlan } from "./step-plan.js";

/** A step that is to run. Its outputs are claimed, and whoever is given this must end those claims. */
export interface StepRelease {
  order: StepOrder;
  /** Absent if the step stays out of the cache. */
  present?: PresentStep;
  programLooks: CommandPrograms["looks"];
}

export type StepDecision =
  { kind: "upToDate"; result: Inline } | { kind: "wouldRun"; reason: string } | { kind: "run"; release: StepRelease };

/** The files must be looked at again after `wait`. */
type Postponement = { kind: "later"; wait: () => Promise<unknown> };

export class StepDecider {
  readonly #plan: StepPlan;
  readonly #services: PipelineServices;
  readonly #isWanted: () => boolean;
  #key?: string;

  constructor(plan: StepPlan, services: PipelineServices, isWanted: () => boolean) {
    this.#plan = plan;
    this.#services = services;
    this.#isWanted = isWanted;
  }

  /** Undefined if the step was given up before there was a decision. */
  async decide(): Promise<StepDecision | undefined> {
    while (this.#isWanted()) {
      const decision = await this.#services.surveys.run((survey) => this.#decideFrom(survey));
      if (decision.kind !== "later") return decision;
      await decision.wait();
    }
    return undefined;
  }

  async #decideFrom(survey: FileSurvey): Promise<StepDecision | Postponement> {
    const plan = this.#plan;
    const { cache, paths, digests } = this.#services;
    const declared = [...plan.inputs, ...plan.outputs];
    if (!this.#isWanted() || (!plan.isDry && cache.claims.isAnyClaimedByAnother(declared))) {
      return {
        kind: "later",
        wait: async () => this.#isWanted() && cache.claims.whenUnclaimed(declared, this.#isWanted),
      };
    }
    const inputs = plan.inputs.map((path) => requireInput(path, plan, survey, this.#services));
    const programs = programsOf(plan, survey, paths);
    const present = await this.#describe(programs, survey);
    const check = await this.#check(present, survey);

    if (check.kind === "upToDate") return check;
    if (plan.isDry) return { kind: "wouldRun", reason: this.#reasonOf(check) };
    if (check.kind === "undecided") {
      return {
        kind: "later",
        wait: () => Promise.all(check.files.map((look) => digests.read(look, survey.known(look)))),
      };
    }
    for (const look of inputs) this.#warnOfIncomplete(look);
    const order = this.#orderFor(inputs, programs, survey);
    const isClaimed = order.outputs.length === 0 || (await cache.claims.claim(order.outputs));
    if (!isClaimed) return { kind: "later", wait: () => Promise.resolve() };
    return { kind: "run", release: { order, present, programLooks: programs.looks } };
  }

  async #describe({ looks }: CommandPrograms, survey: FileSurvey): Promise<PresentStep | undefined> {
    const plan = this.#plan;
    if (plan.recipe === undefined) return undefined;
    const recipe = completeRecipe(plan.recipe);
    this.#key ??= this.#keyFor(recipe);
    const programs = new Map<string, string>();
    for (const [word, look] of looks) programs.set(word, await digestOfProgram(look, survey, plan));
    return { plan, key: this.#key, recipe, programs: Object.fromEntries(programs) };
  }

  /** A step with outputs is known by them, so that its next run replaces its record. */
  #keyFor(recipe: PresentStep["recipe"]): string {
    const { inputs, outputs, occurrences, replicate } = this.#plan;
    const stored = (paths: string[]): string[] => paths.map((path) => this.#services.paths.stored(path)).sort();
    if (outputs.length > 0) return itemKey(stored(outputs));
    const key = itemKey([recipe.code, recipe.captured, recipe.args, recipe.env, recipe.options, stored(inputs)]);
    const earlier = replicate ?? occurrences?.get(key) ?? 0;
    occurrences?.set(key, earlier + 1);
    return earlier === 0 ? key : `${key} ${earlier}`;
  }

  async #check(present: PresentStep | undefined, survey: FileSurvey): Promise<CheckResult> {
    if (this.#plan.isForced) return { kind: "changed", reason: "`cache` is false" };
    if (present === undefined) return { kind: "changed", reason: "it has neither `outputs` nor `cache`" };
    return new StepCheck(present, survey, this.#services).run();
  }

  #reasonOf(check: Exclude<CheckResult, { kind: "upToDate" }>): string {
    if (check.kind === "changed") return check.reason;
    const { path } = check.files[0]!;
    const role = this.#plan.inputs.includes(path) ? "input" : "output";
    return `${role} may have changed: ${this.#services.paths.shown(path)} (a worker would read it to tell)`;
  }

  /** A task that reads all of a directory would take such a file for data. */
  #warnOfIncomplete({ path, entries }: FileLook): void {
    const entry = entries?.find(({ name }) => INCOMPLETE_NAME.test(name));
    if (entry === undefined) return;
    const file = this.#services.paths.shown(pathOfEntry(path, entry.name).toString());
    const message = `The input of ${this.#plan.label} holds ${file}, which a failed task has left. If the task reads all files there, its result is wrong: delete that one, and run again.`;
    notifyOnce(`incomplete ${file}`, message);
  }

  #orderFor(inputs: FileLook[], { scripts, search }: CommandPrograms, survey: FileSurvey): StepOrder {
    const { outputs, log, recipe } = this.#plan;
    const isRecorded = recipe !== undefined;
    return {
      host: hostname(),
      inputs: inputs.map((look) => {
        const known = isRecorded ? survey.known(look) : undefined;
        return { path: look.path, seen: sightingOf(look)!, ...(known && { known }) };
      }),
      outputs: outputs.map((path) => {
        const before = sightingOf(survey.look(path));
        return before ? { path, before } : { path };
      }),
      isRecorded,
      scripts,
      // What is undefined is left out, since JSON can then carry the order.
      ...(log !== undefined && { log }),
      ...(isRecorded && search && { search }),
    };
  }
}

export function requireInput(path: string, plan: StepPlan, survey: FileSurvey, { paths }: PipelineServices): FileLook {
  const look = survey.look(path);
  if (look !== undefined) return look;
  const advice = /[*?]/.test(path)
    ? "Patterns are not expanded, so list the files."
    : "Correct the path, or submit the task that has it in `outputs` first.";
  const message = `${plan.label} needs the input ${paths.shown(path)}, which does not exist. ${advice}`;
  throw new BatchpoolError("NOT_FOUND", message, { details: { path } });
}
