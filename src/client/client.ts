import { fileURLToPath } from "node:url";
import { invalidOption } from "../common/errors.js";
import { redirectNotices } from "../common/notify.js";
import { parseOptions } from "../common/options.js";
import { expandHome } from "../common/paths.js";
import { runnerHook } from "../common/runner-hook.js";
import { OPEN_CHANNEL, type Channel, type ChannelSource } from "../protocol/channel.js";
import type { CommandResult } from "../protocol/command.js";
import type { WorkerView } from "../protocol/views.js";
import { captureFunction } from "../functions/capture/capture.js";
import { STAYS_HERE, type WhyItStays } from "../values/check.js";
import type { StreamedCommand } from "./command-map.js";
import { streamCommands, type CommandStream, type CommandStreamOptions } from "./command-stream.js";
import { runMap } from "./map.js";
import {
  checkedForCommand,
  checkedForFunction,
  commandOptionsOf,
  EXEC_OPTIONS,
  MAP_OPTIONS,
  mergeMapOptions,
  mergeTaskOptions,
  STREAM_OPTIONS,
  TASK_OPTIONS,
} from "./options.js";
import type {
  ExecOptions,
  ParsedTaskOptions,
  PerItemMapOptions,
  PerItemStreamOptions,
  TaskOptions,
} from "./options.js";
import { ClientSession, currentRunnerContext } from "./session.js";
import { SharedValue } from "./shared-value.js";
import { ResultStream } from "./stream.js";
import { TaskSubmitter } from "./submit.js";
import type {
  AllDelivered,
  Future,
  ArgumentTuple,
  Input,
  Inputs,
  OptionsFor,
  SettledItem,
  Shared,
  ItemSource,
  ItemFunction,
  TaskFunction,
} from "./types.js";

/** What `info` calls a task that was refused before its function or program was known. */
const UNNAMED = "anonymous";

/**
 * Sends tasks to a cluster. Closing a client cancels its own tasks, and leaves the cluster running.
 *
 * Each way to submit has two signatures. The first infers the parameters of a function without annotations from the
 * arguments. The second checks the arguments against the parameters of a function that has annotations. There, `Given`
 * is the type of the items as they were passed, which may be futures.
 */
export class Client {
  /** A cluster of this process has `workers`. */
  readonly #source: ChannelSource & { readonly workers?: WorkerView[] };
  readonly #session: ClientSession;
  readonly #submitter: TaskSubmitter;
  readonly #options: ParsedTaskOptions;

  /** `options` apply to all its tasks. */
  constructor(cluster: ChannelSource, options?: TaskOptions);
  /** @internal */
  constructor(parent: Client, options: TaskOptions);
  constructor(source: ChannelSource | Client, options: TaskOptions = {}) {
    const parsed = parseOptions(TASK_OPTIONS, options);
    if (source instanceof Object && #session in source) {
      this.#source = source.#source;
      this.#session = source.#session;
      this.#submitter = source.#submitter;
      this.#options = mergeTaskOptions(source.#options, parsed);
      return;
    }
    if (typeof source?.[OPEN_CHANNEL] !== "function") {
      throw invalidOption("cluster", source, "Pass a cluster, or use `await connect(connectionFile)`.");
    }
    this.#source = source;
    this.#session = new ClientSession(() => source[OPEN_CHANNEL]());
    this.#submitter = new TaskSubmitter(this.#session);
    this.#options = parsed;
  }

  /** @internal */
  static over(channel: Channel, options?: TaskOptions): Client {
    const client = new Client({ [OPEN_CHANNEL]: () => channel }, options);
    // The session takes the channel now, so that `close` closes it even if no task was submitted.
    client.#session.open();
    return client;
  }

  /** The same client, with these options for the tasks that are submitted through it. */
  with(options: TaskOptions): Client {
    return new Client(this, options);
  }

  /** Runs `fn(...args)`. A future among the arguments is a dependency. */
  submit<Args extends unknown[], Result>(
    fn: (...args: AllDelivered<Args>) => Result,
    ...args: Args
  ): Future<Awaited<Result>>;
  submit<Args extends unknown[], Result>(fn: (...args: Args) => Result, ...args: Inputs<Args>): Future<Awaited<Result>>;
  submit(fn: TaskFunction, ...args: unknown[]): Future<unknown> {
    const options = this.#options;
    return this.#submitter.submit(options.name ?? UNNAMED, () => ({
      callee: captureFunction(fn),
      options: checkedForFunction(options),
      args,
    }));
  }

  /** Runs `fn(item, ...args)` for each item, and gives the results in order. The first failure cancels the rest. */
  map<Item, Result, Args extends ArgumentTuple = []>(
    fn: ItemFunction<Item, Args, Result>,
    items: Iterable<Item>,
    options?: PerItemMapOptions<NoInfer<Item>, Args>,
  ): Promise<Awaited<Result>[]>;
  map<Item, Result, Args extends unknown[], const Given extends Input<Item> = Input<Item>>(
    fn: (item: Item, ...args: Args) => Result,
    items: Iterable<Given>,
    ...options: OptionsFor<Args, PerItemMapOptions<NoInfer<Given>, Inputs<Args>>>
  ): Promise<Awaited<Result>[]>;
  map(fn: TaskFunction, items: Iterable<unknown>, options: object = {}): Promise<unknown[]> {
    return this.#runMap("map", fn, items, options);
  }

  /** Like `map`, but runs every item, and gives what `Promise.allSettled` would. */
  mapSettled<Item, Result, Args extends ArgumentTuple = []>(
    fn: ItemFunction<Item, Args, Result>,
    items: Iterable<Item>,
    options?: PerItemMapOptions<NoInfer<Item>, Args>,
  ): Promise<PromiseSettledResult<Awaited<Result>>[]>;
  mapSettled<Item, Result, Args extends unknown[], const Given extends Input<Item> = Input<Item>>(
    fn: (item: Item, ...args: Args) => Result,
    items: Iterable<Given>,
    ...options: OptionsFor<Args, PerItemMapOptions<NoInfer<Given>, Inputs<Args>>>
  ): Promise<PromiseSettledResult<Awaited<Result>>[]>;
  mapSettled(fn: TaskFunction, items: Iterable<unknown>, options: object = {}): Promise<unknown[]> {
    return this.#runMap("mapSettled", fn, items, options);
  }

  #runMap(
    method: "map" | "mapSettled",
    fn: TaskFunction,
    items: Iterable<unknown>,
    options: object,
  ): Promise<unknown[]> {
    return runMap(method, this.#session, items, () => ({
      options: checkedForFunction(mergeMapOptions(this.#options, parseOptions(MAP_OPTIONS, options))),
      fn: captureFunction(fn),
    }));
  }

  /** Like `map`, but takes items only as fast as results are consumed. Leaving the loop cancels the rest. */
  stream<Item, Result, Args extends ArgumentTuple = []>(
    fn: ItemFunction<Item, Args, Result>,
    items: ItemSource<Item>,
    options?: PerItemStreamOptions<NoInfer<Item>, Args>,
  ): AsyncIterableIterator<Awaited<Result>>;
  stream<Item, Result, Args extends unknown[], const Given extends Input<Item> = Input<Item>>(
    fn: (item: Item, ...args: Args) => Result,
    items: ItemSource<Given>,
    ...options: OptionsFor<Args, PerItemStreamOptions<NoInfer<Given>, Inputs<Args>>>
  ): AsyncIterableIterator<Awaited<Result>>;
  stream(fn: TaskFunction, items: ItemSource<unknown>, options: object = {}): AsyncIterableIterator<unknown> {
    const parsed = checkedForFunction(mergeMapOptions(this.#options, parseOptions(STREAM_OPTIONS, options)));
    return new ResultStream("stream", this.#session, captureFunction(fn), items, parsed);
  }

  /** Like `stream`, but goes on after failures, and yields each item with its index and its outcome. */
  streamSettled<Item, Result, Args extends ArgumentTuple = []>(
    fn: ItemFunction<Item, Args, Result>,
    items: ItemSource<Item>,
    options?: PerItemStreamOptions<NoInfer<Item>, Args>,
  ): AsyncIterableIterator<SettledItem<Item, Awaited<Result>>>;
  streamSettled<Item, Result, Args extends unknown[], const Given extends Input<Item> = Input<Item>>(
    fn: (item: Item, ...args: Args) => Result,
    items: ItemSource<Given>,
    ...options: OptionsFor<Args, PerItemStreamOptions<NoInfer<Given>, Inputs<Args>>>
  ): AsyncIterableIterator<SettledItem<Given, Awaited<Result>>>;
  streamSettled(fn: TaskFunction, items: ItemSource<unknown>, options: object = {}): AsyncIterableIterator<unknown> {
    const parsed = checkedForFunction(mergeMapOptions(this.#options, parseOptions(STREAM_OPTIONS, options)));
    return new ResultStream("streamSettled", this.#session, captureFunction(fn), items, parsed);
  }

  /** Runs a program, with no shell. */
  exec(file: string, args: readonly Input<string | number>[] = [], options: ExecOptions = {}): Future<CommandResult> {
    return this.#submitter.submit(this.#options.name ?? UNNAMED, () => {
      if (typeof file !== "string" || file === "") throw invalidOption("file", file, "Name the program to run.");
      if (!Array.isArray(args)) throw invalidOption("args", args, "Pass an array of arguments, then the options.");
      const parsed = parseOptions(EXEC_OPTIONS, options);
      return {
        callee: { name: file, key: `exec ${file}`, payload: null },
        options: checkedForCommand(mergeTaskOptions(this.#options, parsed)),
        args: [expandHome(file), args, commandOptionsOf(parsed)],
      };
    }) as Future<CommandResult>;
  }

  /** @internal */
  streamCommands<Command extends StreamedCommand>(
    commands: AsyncIterable<Command>,
    options: CommandStreamOptions<Command>,
  ): CommandStream<Command> {
    return streamCommands(this.#session, commands, this.#options, options);
  }

  /** Makes an argument that each worker receives once, however many tasks are given it. */
  scatter<Value>(value: Value): Shared<Value> {
    return new SharedValue(this.#session, value, this.#options) as unknown as Shared<Value>;
  }

  /** The workers that are connected now, as `cluster.workers` lists them. */
  async workers(): Promise<WorkerView[]> {
    const session = this.#session;
    if (session.closedBy) throw session.closedBy;
    // Opening the session would start the jobs of a cluster that starts them at its first use.
    const ofUnusedCluster = session.hasOpened ? undefined : this.#source.workers;
    if (ofUnusedCluster) return ofUnusedCluster;
    session.open();
    return new Promise((resolve, reject) => {
      session.questions.askForWorkers((answer) => (answer ? resolve(answer.workers) : reject(session.closedBy!)));
    });
  }

  /** Rejects its unfinished tasks with `CLOSED`, and stops them. The cluster carries on. */
  close(): Promise<void> {
    this.#session.close();
    return Promise.resolve();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  /** @internal */
  get [STAYS_HERE](): WhyItStays {
    return {
      what: "a client, which works only where it was made",
      wayOut: 'To submit tasks from a task, use `currentTask().client`, from "batchpool/task".',
    };
  }
}

// A task's own client comes from a bundle that has its own copy of the class.
const BRAND = Symbol.for("batchpool.client");
Object.defineProperty(Client.prototype, BRAND, { value: true });
Object.defineProperty(Client, Symbol.hasInstance, {
  value(this: unknown, value: unknown): boolean {
    if (this === Client) return BRAND in Object(value);
    return Function.prototype[Symbol.hasInstance].call(this, value);
  },
});

/** A client of the scheduler that `connectionFile` names. */
export async function connect(connectionFile: string | URL, options?: TaskOptions): Promise<Client> {
  const path = connectionFile instanceof URL ? fileURLToPath(connectionFile) : connectionFile;
  if (typeof path !== "string") {
    throw invalidOption("connectionFile", path, "Pass a path, such as `cluster.connectionFile`.");
  }
  const { RemoteChannel } = await import("./remote-channel.js");
  const { notifyDriver } = runnerHook();
  if (notifyDriver) redirectNotices(notifyDriver);
  const isInTask = notifyDriver !== undefined;
  const channel = await RemoteChannel.open(expandHome(path), { ...currentRunnerContext(), isInTask });
  return Client.over(channel, options);
}
