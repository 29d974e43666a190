import { BatchpoolError } from "../common/errors.js";
import type { Link } from "../protocol/link.js";
import type { ChunkReply, FromWorker, Output, Report, ToWorker, UsageReport } from "../protocol/messages.js";
import { USAGE_INTERVAL_MS } from "../protocol/usage.js";
import { DirectoryStore } from "../values/store.js";
import { Transfers } from "../values/transfer.js";
import type { KnownClient } from "./batch-run.js";
import { LocalValueCache } from "./local-value-cache.js";
import { giveMemoryBack } from "../host/heap.js";
import { RunnerPool, type RunnerSettings } from "./runner-pool.js";
import { Slot, type SlotHost } from "./slot.js";
import { sampleUsage } from "./usage.js";

export type WorkerLink = Link<ToWorker | ChunkReply>;

/** Reports of busy slots wait this long for one another, so that a large node sends few messages. */
const GATHER_MS = 5;
/** Reports of usage with no work in between, after which worker and runners give memory back. */
const INTERVALS_TO_REST = 4;

/** A worker's time on one connection. To the scheduler, a worker that joins again is a new one. */
export class WorkerSession implements SlotHost {
  readonly runners: RunnerPool;
  readonly copies?: LocalValueCache;
  private readonly transfers = new Transfers((request) => this.link.send([request]));
  private readonly clients = new Map<number, KnownClient>();
  private readonly slots: Slot[] = [];
  private outputs: Output[] = [];
  private reports: Report[] = [];
  private immediate?: NodeJS.Immediate;
  private gathering?: NodeJS.Timeout;
  private idleIntervals = 0;
  private forwardsOutput = false;
  private isOver = false;

  constructor(
    private readonly link: WorkerLink,
    settings: RunnerSettings,
    private readonly onDeadline: (leftMs: number) => void,
  ) {
    this.runners = new RunnerPool(settings);
    if (settings.isApart)
      this.copies = new LocalValueCache(new DirectoryStore(settings.valuesDirectory), this.transfers);
  }

  /** Resolves when the worker has left, and rejects when the connection is lost. */
  async serve(): Promise<void> {
    const sampling = setInterval(() => this.onInterval(), USAGE_INTERVAL_MS);
    try {
      while (!this.isOver) for (const message of await this.link.receive()) if (!this.isOver) this.onMessage(message);
    } catch (error) {
      if (!this.isOver) throw error;
    } finally {
      clearInterval(sampling);
      this.end();
    }
  }

  leave(reason: "walltime" | "signal"): void {
    if (this.isOver) return;
    for (const slot of this.slots) slot?.stop(true);
    this.flush({ type: "leaving", reason });
    this.end();
  }

  report(report: Report, isUrgent: boolean): void {
    // No other report can join it, and nothing has to go before it.
    const isAlone = this.runners.areAllIdle && this.reports.length === 0 && !this.forwardsOutput;
    if (isUrgent && isAlone) return this.link.send([report]);
    this.reports.push(report);
    this.flushSoon(isUrgent);
  }

  forward(output: Output): void {
    this.outputs.push(output);
    this.flushSoon(true);
  }

  private onMessage(message: ToWorker | ChunkReply): void {
    switch (message.type) {
      case "run":
        this.idleIntervals = 0;
        return (this.slots[message.slot] ??= new Slot(this)).add(message, this.clients.get(message.client)!);
      case "cancel":
        return this.slots[message.slot]?.cancel(message.batch, message.position);
      case "recall":
        return this.slots[message.slot]?.recall();
      case "clientJoined":
        return void this.clients.set(message.client, { context: message, groups: new Map(), shared: new Map() });
      case "clientLeft":
        this.reportUsage();
        this.runners.dismiss(message.client, this.clients.get(message.client)!.context);
        return void this.clients.delete(message.client);
      case "define":
        this.forwardsOutput ||= message.settings.forwardOutput;
        return void this.clients.get(message.client)!.groups.set(message.group, message);
      case "share":
        return void this.clients.get(message.client)!.shared.set(message.shared, message);
      case "forget":
        this.clients.get(message.client)!.groups.delete(message.group);
        return this.runners.forget(message);
      case "release":
        this.clients.get(message.client)!.shared.delete(message.shared);
        return this.runners.forget(message);
      case "chunk":
        return this.transfers.onReply(message);
      case "discard":
        return void this.copies?.discard(message.file);
      case "deadline":
        return this.onDeadline(message.leftMs);
      case "leave":
        return this.end();
    }
  }

  private onInterval(): void {
    this.reportUsage();
    this.idleIntervals = this.runners.areAllIdle ? this.idleIntervals + 1 : 0;
    if (this.idleIntervals !== INTERVALS_TO_REST) return;
    this.runners.rest();
    giveMemoryBack();
  }

  /** Also before runners are ended, since their peak memory goes with them. */
  private reportUsage(): void {
    const message: UsageReport = { type: "usage", usage: sampleUsage(this.runners.pids) };
    this.link.send([message]);
  }

  private flushSoon(isUrgent: boolean): void {
    if (this.isOver) return;
    if (isUrgent) this.immediate ??= setImmediate(() => this.flush());
    else this.gathering ??= setTimeout(() => this.flush(), GATHER_MS);
  }

  private flush(last?: FromWorker): void {
    const { outputs, reports } = this;
    this.outputs = [];
    this.reports = [];
    // What a task printed arrives before its outcome.
    this.link.send((outputs as FromWorker[]).concat(reports, last ?? []));
    this.stopTimers();
  }

  private stopTimers(): void {
    clearImmediate(this.immediate);
    clearTimeout(this.gathering);
    this.immediate = this.gathering = undefined;
  }

  private end(): void {
    if (!this.isOver) this.reportUsage();
    this.isOver = true;
    this.stopTimers();
    for (const slot of this.slots) slot?.stop(false);
    this.transfers.end(new BatchpoolError("CLOSED", "The worker has left."));
    this.runners.kill();
    this.link.close();
  }
}
