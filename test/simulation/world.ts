import { Clock } from "./clock.js";
import { BatchSystem } from "./model/batch-system.js";
import type { Client } from "./model/client.js";
import { Server } from "./model/server.js";
import { Supervisor } from "./model/supervisor.js";
import type { TaskRecord } from "./model/task.js";
import { Values } from "./model/values.js";
import type { Worker } from "./model/worker.js";
import { Random } from "./random.js";
import { drawScenario, type Scenario } from "./scenario.js";

export type Trace = (line: string) => void;

/** The real cores of the scheduler, the policy and the workers, among models of all that surrounds them. */
export class World {
  readonly random: Random;
  readonly scenario: Scenario;
  readonly clock = new Clock();
  readonly values = new Values();
  readonly tasks: TaskRecord[] = [];
  /** The scripts that are connected. */
  readonly clients = new Set<Client>();
  /** By number. Those of tasks are here too, and those that have left. */
  readonly everyClient = new Map<number, Client>();
  readonly workers = new Set<Worker>();
  readonly server: Server;
  readonly batchSystem: BatchSystem;
  readonly supervisor: Supervisor;
  /** Which of the rarer things have happened. */
  readonly seen = new Set<string>();
  /** How many messages tasks have sent. */
  messages = 0;
  /** When a task last settled. */
  progressAt = 0;
  /** Absent unless the run is traced, so that `log?.(...)` costs nothing. */
  readonly log?: (subject: string, details?: unknown) => void;

  constructor(seed: number, trace?: Trace) {
    this.log = trace && ((subject, details) => trace(`${this.clock.now.toFixed(1)} ${subject} ${show(details)}`));
    this.random = new Random(seed);
    this.scenario = drawScenario(this.random);
    this.log?.("scenario", this.scenario);
    this.server = new Server(this);
    this.batchSystem = new BatchSystem(this);
    this.supervisor = new Supervisor(this);
  }

  get isStormy(): boolean {
    return this.clock.now < this.scenario.stormMs;
  }

  /** Whether something goes wrong this time. Nothing does after the storm. */
  mishap(kind: "lostSubmitReply" | "failedCommand" | "failedPrologue" | "unreadableStatus"): boolean {
    const happens = this.isStormy && this.random.chance(this.scenario.odds[kind]);
    if (happens) this.seen.add(kind);
    return happens;
  }
}

function show(details: unknown): string {
  const plain = (_: string, value: unknown): unknown =>
    value instanceof Map ? [...value.values()] : value === Infinity ? "Infinity" : value;
  return JSON.stringify(details, plain) ?? "";
}
