import { messageOf } from "../common/errors.js";
import { after } from "../common/timer.js";
import { formatDuration } from "../common/units.js";
import type { Batch, Definition, GroupDefinition, Output, Report, RunnerContext } from "../protocol/messages.js";
import type { RunnerEnd } from "../protocol/runner-end.js";
import { encodeFailure, failure } from "../values/failure.js";
import type { Failure, Outcome } from "../values/types.js";
import type { LazyTimer } from "./lazy-timer.js";
import type { LocalValueCache } from "./local-value-cache.js";
import { hostClock, type Done, type ToRunner } from "../protocol/pipe/messages.js";
import type { RunnerPool } from "./runner-pool.js";
import type { RunnerListener, RunnerProcess } from "./runner-process.js";

/** What a worker knows of one client. */
export interface KnownClient {
  context: RunnerContext;
  groups: Map<number, Definition & GroupDefinition>;
  shared: Map<number, Definition>;
}

export interface AttemptHost {
  readonly runners: RunnerPool;
  readonly copies?: LocalValueCache;
  forward(output: Output): void;
}

export interface AttemptListener {
  /** `isLast`: the attempt is over. */
  onReport(report: Report, isLast: boolean): void;
  onStall(): void;
}

/** One batch on one runner, from fetching what it needs to its last report. */
export class BatchRun implements RunnerListener {
  /** It is past its budget: the task at `reported` is running, and no other will start. */
  isStalled = false;
  private readonly group: Definition & GroupDefinition;
  private runner?: RunnerProcess;
  private startedAt?: number;
  private isOver = false;
  /** Positions below this have been reported, and those from `end` on have been given back. */
  private reported = 0;
  private end: number;
  private cancelled: number[] | "all" = [];
  /** Set when we kill the runner ourselves: what to report for its task. */
  private killedWith?: Outcome[];
  private stopTimeout?: () => void;

  constructor(
    readonly batch: Batch,
    private readonly client: KnownClient,
    private readonly host: AttemptHost,
    private readonly listener: AttemptListener,
    private readonly budget: LazyTimer,
  ) {
    this.group = client.groups.get(batch.group)!;
    this.end = batch.items.length;
  }

  start(): void {
    const { copies } = this.host;
    if (copies === undefined || this.batch.files.length === 0) return this.takeRunner();
    copies.fetch(this.batch.files).then(
      () => this.takeRunner(),
      (error) => this.finish({ outcomes: [encodeFailure(error)] }),
    );
  }

  cancel(position: number | undefined): void {
    if (this.startedAt === undefined) return this.finish({ outcomes: [] });
    if (position === undefined) this.cancelled = "all";
    else if (this.cancelled !== "all") this.cancelled.push(position);
    // Before its budget is spent, a task gets the chance to end by itself, which spares the runner.
    if (this.isStalled) this.killIfCancelled();
  }

  /** Ends the batch after the task that is running, or one soon after it. */
  cutShort(): void {
    if (this.startedAt === undefined) this.finish({ outcomes: [] });
    else if (this.end > this.reported + 1) this.runner!.journal.requestStop();
  }

  /** Hands over what has been finished, because the worker is about to leave. */
  salvage(): void {
    if (this.startedAt !== undefined && !this.isOver) this.reportJournal();
    this.abandon();
  }

  abandon(): void {
    this.isOver = true;
    this.budget.clear();
    this.stopTimeout?.();
  }

  onReady(): void {
    const { batch, group, client } = this;
    const runner = this.runner!;
    const orders: ToRunner[] = [];
    if (!runner.groups.has(batch.group)) {
      orders.push(group);
      runner.groups.add(batch.group);
    }
    batch.shared.forEach((id) => {
      const shared = client.shared.get(id);
      if (shared !== undefined && !runner.shared.has(id)) orders.push(shared);
      runner.shared.add(id);
    });
    this.startedAt = hostClock();
    const deadline = Math.ceil(this.startedAt + batch.budgetMs);
    orders.push({ type: "run", group: batch.group, items: batch.items, deadline });
    runner.send(orders);
    this.budget.set(deadline + 0.5, () => this.onBudgetSpent());
    this.startTimeout();
  }

  onDone({ outcomes, busyMs }: Done): void {
    if (this.killedWith === undefined) this.finish({ outcomes: outcomes.slice(this.reported), busyMs });
  }

  onEnded(cause: RunnerEnd): void {
    if (this.isOver) return;
    const busyMs = this.startedAt === undefined ? undefined : hostClock() - this.startedAt;
    if (this.killedWith !== undefined) return this.finish({ outcomes: this.killedWith, busyMs });
    const outcomes = this.readJournal();
    this.finish({ outcomes, crash: this.reported + outcomes.length < this.end ? cause : undefined });
  }

  private takeRunner(): void {
    if (this.isOver) return;
    const { batch, group, host } = this;
    try {
      this.runner = host.runners.take(batch.client, this.client.context, group.settings.need, batch.needsNewRunner);
    } catch (error) {
      return this.finish({ outcomes: [], crash: { cause: "notStarted", problem: messageOf(error) } });
    }
    this.runner.listener = this;
    this.runner.onOutput = group.settings.forwardOutput
      ? (stream, data) => host.forward({ type: "output", client: batch.client, stream, data })
      : undefined;
    if (this.runner.isReady) this.onReady();
  }

  private onBudgetSpent(): void {
    if (this.killedWith !== undefined) return;
    this.isStalled = true;
    if (this.batch.items.length > 1) this.reportJournal();
    if (this.reported > 0) this.startTimeout();
    this.listener.onStall();
    this.killIfCancelled();
  }

  private reportJournal(): void {
    const [from, outcomes] = [this.reported, this.readJournal()];
    if (from + outcomes.length >= this.end) return;
    this.reported += outcomes.length;
    this.end = this.reported + 1;
    this.listener.onReport(
      { type: "report", batch: this.batch.batch, from, outcomes, returnFrom: this.end, isStalled: this.isStalled },
      false,
    );
  }

  private readJournal(): Outcome[] {
    return this.batch.items.length > 1 && this.startedAt !== undefined
      ? this.runner!.journal.read().slice(this.reported)
      : [];
  }

  private startTimeout(): void {
    const { timeoutMs } = this.group.settings;
    if (timeoutMs === undefined) return;
    this.stopTimeout?.();
    this.stopTimeout = after(timeoutMs, () => this.kill([timedOut(this.group.name, timeoutMs)]));
  }

  private killIfCancelled(): void {
    if (this.cancelled === "all" || this.cancelled.includes(this.reported)) this.kill([]);
  }

  private kill(outcomes: Outcome[]): void {
    this.killedWith ??= outcomes;
    this.runner!.kill();
  }

  private finish({ outcomes, busyMs, crash }: Pick<Report, "outcomes" | "busyMs" | "crash">): void {
    if (this.isOver) return;
    this.abandon();
    const { runner, batch, reported: from } = this;
    if (runner !== undefined) {
      if (runner.isAlive && batch.items.length > 1) runner.journal.clear();
      this.host.runners.giveBack(runner);
    }
    const returnFrom = from + outcomes.length + (crash === undefined ? 0 : 1);
    this.listener.onReport({ type: "report", batch: batch.batch, from, outcomes, busyMs, crash, returnFrom }, true);
  }
}

function timedOut(name: string, timeoutMs: number): Failure {
  const message = `\`${name}\` was stopped after its \`timeout\` of ${formatDuration(timeoutMs)}.`;
  return failure("TIMEOUT", message, { timeoutMs });
}
