// Lets steps look at their files a few at a time, so that the driver, and a scheduler in it, stay responsive.
import type { TaskCache } from "../cache/task-cache.js";
import { FileSurvey } from "./file-survey.js";

const STEPS_PER_TURN = 64;
/** A newer survey serves as well as an older one, so none need grow beyond this many files. */
const MAX_SURVEY_FILES = 10_000;

interface Request {
  start(survey: FileSurvey): void;
  fail(error: unknown): void;
}

export class SurveyQueue {
  readonly #cache: TaskCache;
  #waiting: Request[] = [];
  #idleWaiters: (() => void)[] = [];
  #unfinished = 0;
  #isServing = false;

  constructor(cache: TaskCache) {
    this.#cache = cache;
  }

  /** Calls `work` with a survey that is made after this call, and with the cache up to date. */
  async run<Result>(work: (survey: FileSurvey) => Result | Promise<Result>): Promise<Result> {
    this.#unfinished++;
    try {
      const survey = await new Promise<FileSurvey>((start, fail) => {
        this.#waiting.push({ start, fail });
        if (!this.#isServing) void this.#serve();
      });
      return await work(survey);
    } finally {
      this.#unfinished--;
      this.#wakeIfIdle();
    }
  }

  /** Resolves once no step is being looked at, nor has become ready to be. */
  whenIdle(): Promise<void> {
    return new Promise((resolve) => {
      this.#idleWaiters.push(resolve);
      if (this.#idleWaiters.length === 1) this.#wakeIfIdle();
    });
  }

  #wakeIfIdle(): void {
    if (this.#unfinished > 0 || this.#idleWaiters.length === 0) return;
    // The steps that wait for the last one join the queue before the next turn.
    setImmediate(() => {
      if (this.#unfinished === 0) for (const resolve of this.#idleWaiters.splice(0)) resolve();
    });
  }

  async #serve(): Promise<void> {
    this.#isServing = true;
    await new Promise(setImmediate);
    while (this.#waiting.length > 0) {
      const round = this.#waiting;
      this.#waiting = [];
      let survey = new FileSurvey(this.#cache);
      for (let from = 0; from < round.length; from += STEPS_PER_TURN) {
        if (survey.size > MAX_SURVEY_FILES) survey = new FileSurvey(this.#cache);
        this.#start(round.slice(from, from + STEPS_PER_TURN), survey);
        await new Promise(setImmediate);
      }
    }
    this.#isServing = false;
  }

  #start(requests: Request[], survey: FileSurvey): void {
    try {
      this.#cache.store.refresh();
    } catch (error) {
      return requests.forEach((request) => request.fail(error));
    }
    for (const request of requests) request.start(survey);
  }
}
