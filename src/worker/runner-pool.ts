import { existsSync, statSync } from "node:fs";
import { MiB } from "../common/units.js";
import type { Definition, RunnerContext } from "../protocol/messages.js";
import { coresFor, type Need, type WorkerResources } from "../protocol/resources.js";
import { RunnerProcess } from "./runner-process.js";

export interface RunnerSettings {
  resources: WorkerResources;
  /** The job's GPUs, as `CUDA_VISIBLE_DEVICES` names them. */
  devices: string[];
  nodeOptions: string[];
  env: NodeJS.ProcessEnv;
  valuesDirectory: string;
  /** The worker's number at the scheduler. */
  peer: number;
  scratchDirectories: string[];
  /** The worker shares no file system with its clients, so their working directories may not be here. */
  isApart: boolean;
}

/** What is fixed when a runner starts, because modules are cached and libraries read their variables once. */
interface Profile {
  client: number;
  cores: number;
  heapMiB: number;
  devices: string[];
}

/** A runner that has yet to get a client, and so has loaded nobody's code. */
const NOBODY = 0;
const PRELOADS = /(^|\s)(-r|--require|--import|--(experimental[-_])?loader|--env[-_]file)/;

const THREAD_VARIABLES = ["OMP", "OPENBLAS", "MKL", "BLIS", "NUMEXPR", "RAYON", "JULIA"]
  .map((library) => `${library}_NUM_THREADS`)
  .concat("VECLIB_MAXIMUM_THREADS");
/** The rest of a runner's memory is for Node itself and for Buffers. */
const HEAP_SHARE = 0.8;
const SMALLEST_HEAP_MIB = 64;
/** Node's default for compiling and collecting garbage. More threads than cores only take time from the task. */
const V8_THREADS = 4;

/** A worker's runners. They start when a batch needs one, and stay for the next. */
export class RunnerPool {
  private readonly busy = new Map<RunnerProcess, Profile>();
  /** The one idle for longest comes first. */
  private readonly idle = new Map<RunnerProcess, Profile>();
  /** What the runner of `NOBODY` was started with. */
  private spareKey?: string;

  constructor(private readonly settings: RunnerSettings) {}

  get pids(): number[] {
    return [...this.busy.keys(), ...this.idle.keys()].flatMap(({ isAlive, pid }) => (isAlive && pid ? [pid] : []));
  }

  get areAllIdle(): boolean {
    return this.busy.size === 0;
  }

  take(client: number, context: RunnerContext, need: Need, mustBeNew: boolean): RunnerProcess {
    const cores = coresFor(need, this.settings.resources);
    const heapMiB = this.heapFor(need, cores);
    let runner: RunnerProcess | undefined;
    this.idle.forEach((profile, idler) => {
      if (!idler.isAlive) this.idle.delete(idler);
      if (profile.client === NOBODY && this.spareKey === keyOf(context)) profile.client = client;
      const isAlike = profile.client === client && profile.cores === cores && profile.heapMiB === heapMiB;
      if (idler.isAlive && isAlike && profile.devices.length === need.gpus && !mustBeNew) runner = idler;
    });
    const profile = runner ? this.idle.get(runner)! : { client, cores, heapMiB, devices: this.claimDevices(need.gpus) };
    runner ??= this.start(context, profile);
    this.idle.delete(runner);
    this.busy.set(runner, profile);
    return runner;
  }

  giveBack(runner: RunnerProcess): void {
    const profile = this.busy.get(runner);
    runner.listener = undefined;
    this.busy.delete(runner);
    if (runner.isAlive && profile !== undefined) this.idle.set(runner, profile);
  }

  rest(): void {
    for (const runner of this.idle.keys()) runner.send([{ type: "rest" }]);
  }

  /** Passes on that a client's group or shared value is no longer needed. */
  forget(message: Extract<Definition, { type: "forget" | "release" }>): void {
    for (const [runner, { client }] of [...this.busy, ...this.idle]) {
      if (client !== message.client) continue;
      const wasKnown =
        message.type === "forget" ? runner.groups.delete(message.group) : runner.shared.delete(message.shared);
      if (wasKnown) runner.send([message]);
    }
  }

  /** Ends a client's runners. If they were the last, starts one for the rerun that often follows. */
  dismiss(client: number, context: RunnerContext): void {
    const like = [...this.idle.values()].findLast(
      (profile) => profile.client === client && profile.devices.length === 0,
    );
    this.kill(client);
    const { nodeOptions, env } = this.settings;
    // What a runner loads as it starts may have been edited by the time that it is used.
    const preloads = PRELOADS.test([...context.nodeFlags, ...nodeOptions, env.NODE_OPTIONS].join(" "));
    if (like === undefined || preloads || this.pids.length > 0) return;
    try {
      this.spareKey = keyOf(context);
      const profile = { ...like, client: NOBODY };
      this.idle.set(this.start(context, profile), profile);
    } catch {
      // Nobody waits for it. A task that does will meet the same error, and report it.
    }
  }

  /** Ends the runners of one client, or all. */
  kill(client?: number): void {
    for (const [runner, profile] of [...this.busy, ...this.idle]) {
      if (client === undefined || profile.client === client) this.retire(runner);
    }
  }

  private retire(runner: RunnerProcess): void {
    this.idle.delete(runner);
    runner.kill();
  }

  private heapFor(need: Need, cores: number): number {
    const { memoryBytes, cores: allCores } = this.settings.resources;
    const share = (memoryBytes * cores) / allCores;
    // Doubled rather than matched, so that tasks of many sizes can use the same runner.
    const doublings = need.memoryBytes > share ? Math.ceil(Math.log2(need.memoryBytes / share)) : 0;
    return Math.max(SMALLEST_HEAP_MIB, Math.floor((HEAP_SHARE * Math.min(memoryBytes, share * 2 ** doublings)) / MiB));
  }

  /** An idle runner may still hold memory on its devices, so it goes before another gets them. */
  private claimDevices(count: number): string[] {
    if (count === 0) return [];
    const devicesOf = (runners: Map<RunnerProcess, Profile>): string[] =>
      [...runners.values()].flatMap(({ devices }) => devices);
    const [inUse, held] = [devicesOf(this.busy), devicesOf(this.idle)];
    const devices = this.settings.devices
      .filter((device) => !inUse.includes(device))
      .sort((a, b) => Number(held.includes(a)) - Number(held.includes(b)))
      .slice(0, count);
    for (const [runner, profile] of this.idle) {
      if (profile.devices.some((device) => devices.includes(device))) this.retire(runner);
    }
    return devices;
  }

  private start({ cwd, nodeFlags }: RunnerContext, profile: Profile): RunnerProcess {
    const { resources, nodeOptions, env, isApart, valuesDirectory, peer, scratchDirectories } = this.settings;
    // One to spare, so that two clients who take turns on one slot both keep theirs.
    for (const runner of this.idle.keys())
      if (this.busy.size + this.idle.size > resources.processes) this.retire(runner);

    const hasOwnHeap = /--max[-_]old[-_]space[-_]size/.test(env.NODE_OPTIONS ?? "");
    const heapFlags = hasOwnHeap ? [] : [`--max-old-space-size=${profile.heapMiB}`];
    return new RunnerProcess({
      cwd: isApart && !existsSync(cwd) ? process.cwd() : cwd,
      nodeFlags: [...heapFlags, `--v8-pool-size=${Math.min(profile.cores, V8_THREADS)}`, ...nodeFlags, ...nodeOptions],
      env: {
        ...env,
        ...threadCounts(env, profile.cores),
        ...(resources.gpus > 0 && { CUDA_VISIBLE_DEVICES: profile.devices.join(",") }),
      },
      valuesDirectory,
      peer,
      scratchDirectories,
    });
  }
}

/** With the directory's identity, because one that was deleted and made again has the same path. */
function keyOf({ cwd, nodeFlags }: RunnerContext): string {
  return JSON.stringify([cwd, existsSync(cwd) && statSync(cwd).ino, nodeFlags]);
}

/** For the variables that the user has not set. */
function threadCounts(env: NodeJS.ProcessEnv, cores: number): Record<string, string> {
  // HTCondor and PBS set some for the whole job, to the same value as these two.
  const systemsOwn = env._CONDOR_SCRATCH_DIR ? env.CUBACORES : env.PBS_JOBID && env.NCPUS;
  const names = THREAD_VARIABLES.filter((name) => env[name] === undefined || env[name] === systemsOwn);
  return Object.fromEntries(names.map((name) => [name, String(cores)]));
}
