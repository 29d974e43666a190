import { EventEmitter } from "eventemitter3";
import * as v from "valibot";
declare class BatchpoolError extends Error {
    readonly code: ErrorCode;
    [detail: string]: unknown;
    constructor(code: ErrorCode, message: string, { cause, details }?: BatchpoolErrorOptions);
}
type ErrorCode = "CANCELLED" | "CHECKPOINT_DAMAGED" | "CHECKPOINT_IN_USE" | "CHECKPOINT_MISMATCH" | "CLOSED" | "COMMAND_FAILED" | "CONNECTION_FAILED" | "DEPENDENCY_FAILED" | "DRY_RUN" | "INTERNAL" | "INVALID_OPTION" | "INVALID_SCRIPT" | "JOB_FAILED" | "MODULE_CHANGED" | "NO_ACCOUNTING" | "NOT_FOUND" | "NOT_SERIALIZABLE" | "OUTPUT_MISSING" | "SCHEDULER_MISMATCH" | "STORAGE_FAILED" | "SUBMIT_FAILED" | "TASK_CRASHED" | "TIMEOUT" | "TOO_LARGE" | "UNSATISFIABLE" | "VERSION_MISMATCH";
interface BatchpoolErrorOptions {
    cause?: unknown;
    details?: Record<string, unknown>;
}
declare class Client {
    constructor(cluster: ChannelSource, options?: TaskOptions);
    with(options: TaskOptions): Client;
    submit<Args extends unknown[], Result>(fn: (...args: AllDelivered<Args>) => Result, ...args: Args): Future<Awaited<Result>>;
    submit<Args extends unknown[], Result>(fn: (...args: Args) => Result, ...args: Inputs<Args>): Future<Awaited<Result>>;
    map<Item, Result, Args extends ArgumentTuple = [
    ]>(fn: ItemFunction<Item, Args, Result>, items: Iterable<Item>, options?: PerItemMapOptions<NoInfer<Item>, Args>): Promise<Awaited<Result>[]>;
    map<Item, Result, Args extends unknown[], const Given extends Input<Item> = Input<Item>>(fn: (item: Item, ...args: Args) => Result, items: Iterable<Given>, ...options: OptionsFor<Args, PerItemMapOptions<NoInfer<Given>, Inputs<Args>>>): Promise<Awaited<Result>[]>;
    mapSettled<Item, Result, Args extends ArgumentTuple = [
    ]>(fn: ItemFunction<Item, Args, Result>, items: Iterable<Item>, options?: PerItemMapOptions<NoInfer<Item>, Args>): Promise<PromiseSettledResult<Awaited<Result>>[]>;
    mapSettled<Item, Result, Args extends unknown[], const Given extends Input<Item> = Input<Item>>(fn: (item: Item, ...args: Args) => Result, items: Iterable<Given>, ...options: OptionsFor<Args, PerItemMapOptions<NoInfer<Given>, Inputs<Args>>>): Promise<PromiseSettledResult<Awaited<Result>>[]>;
    stream<Item, Result, Args extends ArgumentTuple = [
    ]>(fn: ItemFunction<Item, Args, Result>, items: ItemSource<Item>, options?: PerItemStreamOptions<NoInfer<Item>, Args>): AsyncIterableIterator<Awaited<Result>>;
    stream<Item, Result, Args extends unknown[], const Given extends Input<Item> = Input<Item>>(fn: (item: Item, ...args: Args) => Result, items: ItemSource<Given>, ...options: OptionsFor<Args, PerItemStreamOptions<NoInfer<Given>, Inputs<Args>>>): AsyncIterableIterator<Awaited<Result>>;
    streamSettled<Item, Result, Args extends ArgumentTuple = [
    ]>(fn: ItemFunction<Item, Args, Result>, items: ItemSource<Item>, options?: PerItemStreamOptions<NoInfer<Item>, Args>): AsyncIterableIterator<SettledItem<Item, Awaited<Result>>>;
    streamSettled<Item, Result, Args extends unknown[], const Given extends Input<Item> = Input<Item>>(fn: (item: Item, ...args: Args) => Result, items: ItemSource<Given>, ...options: OptionsFor<Args, PerItemStreamOptions<NoInfer<Given>, Inputs<Args>>>): AsyncIterableIterator<SettledItem<Given, Awaited<Result>>>;
    exec(file: string, args?: readonly Input<string | number>[], options?: ExecOptions): Future<CommandResult>;
    scatter<Value>(value: Value): Shared<Value>;
    workers(): Promise<WorkerView[]>;
    close(): Promise<void>;
    [Symbol.asyncDispose](): Promise<void>;
}
interface ChannelSource {
    [OPEN_CHANNEL](): Channel;
}
declare const OPEN_CHANNEL: unique symbol;
interface Channel {
    readonly store: ValueStore;
    readonly origin: ChannelOrigin;
    readonly hasParent?: boolean;
    start(listener: ChannelListener): void;
    send(messages: FromClient[]): void;
    close(): void;
}
interface ValueStore extends ValueWriter {
    read(stored: StoredValue): Promise<Uint8Array[]>;
    readSync?(stored: StoredValue): Uint8Array[];
    remove(file: string): void;
}
interface ValueWriter {
    write(parts: Uint8Array[]): StoredValue;
}
interface StoredValue {
    file: string;
    sizes: number[];
}
interface ChannelOrigin {
    directory: string;
    prologue?: string;
}
interface ChannelListener {
    readonly context: RunnerContext;
    readonly isWaiting: boolean;
    readonly awaitsTasks?: boolean;
    onMessage(message: ToClient): void;
    onClose(cause: Error): void;
}
type RunnerContext = v.InferOutput<typeof runnerContext>;
declare const runnerContext: v.ObjectSchema<{
    readonly cwd: v.StringSchema<undefined>;
    readonly nodeFlags: v.ArraySchema<v.StringSchema<undefined>, undefined>;
    readonly scriptArgs: v.OptionalSchema<v.ArraySchema<v.StringSchema<undefined>, undefined>, undefined>;
}, undefined>;
type ToClient = Extract<FromClient, {
    type: "locateFrames";
}> | Settled | TaskMessage | TaskStatus | ForwardedOutput | ModuleChanged | ({
    type: "status";
} & ClusterStatus) | {
    type: "workers";
    request: number;
    workers: WorkerView[];
} | {
    type: "progress";
    progress: TaskProgress;
} | {
    type: "stopped";
    request: number;
    mayHaveRun: boolean;
} | {
    type: "notice";
    text: string;
} | {
    type: "closed";
    error: Value;
};
type FromClient = v.InferOutput<typeof fromClient>;
declare const fromClient: v.VariantSchema<"type", [
    v.ObjectSchema<{
        readonly group: v.CustomSchema<number, undefined>;
        readonly name: v.StringSchema<undefined>;
        readonly label: v.OptionalSchema<v.StringSchema<undefined>, undefined>;
        readonly key: v.StringSchema<undefined>;
        readonly kind: v.PicklistSchema<[
            "map",
            "calls",
            "closures",
            "commands",
            "digests"
        ], undefined>;
        readonly fn: v.CustomSchema<Value, undefined>;
        readonly args: v.GenericSchema<Argument[]>;
        readonly modules: v.OptionalSchema<v.ObjectSchema<{
            readonly versions: v.RecordSchema<v.StringSchema<undefined>, v.StringSchema<undefined>, undefined>;
            readonly snapshot: v.ObjectSchema<{
                readonly shared: v.CustomSchema<number, undefined>;
            }, undefined>;
            readonly submittedAt: v.SchemaWithPipe<readonly [
                v.NumberSchema<undefined>,
                v.MinValueAction<number, 0, undefined>
            ]>;
        }, undefined>, undefined>;
        readonly stream: v.OptionalSchema<v.ObjectSchema<{
            readonly isOrdered: v.BooleanSchema<undefined>;
            readonly isInLockstep: v.OptionalSchema<v.BooleanSchema<undefined>, undefined>;
        }, undefined>, undefined>;
        readonly settings: v.ObjectSchema<{
            readonly retries: v.CustomSchema<number, undefined>;
            readonly forwardOutput: v.BooleanSchema<undefined>;
            readonly keepClasses: v.OptionalSchema<v.BooleanSchema<undefined>, undefined>;
            readonly graceMs: v.OptionalSchema<v.SchemaWithPipe<readonly [
                v.NumberSchema<undefined>,
                v.MinValueAction<number, 0, undefined>
            ]>, undefined>;
            readonly freshRunner: v.OptionalSchema<v.BooleanSchema<undefined>, undefined>;
            readonly wantsMessages: v.OptionalSchema<v.BooleanSchema<undefined>, undefined>;
            readonly isHeld: v.OptionalSchema<v.BooleanSchema<undefined>, undefined>;
            readonly need: v.GenericSchema<Need>;
            readonly timeoutMs: v.OptionalSchema<v.SchemaWithPipe<readonly [
                v.NumberSchema<undefined>,
                v.MinValueAction<number, 0, undefined>
            ]>, undefined>;
            readonly durationMs: v.OptionalSchema<v.SchemaWithPipe<readonly [
                v.NumberSchema<undefined>,
                v.MinValueAction<number, 0, undefined>
            ]>, undefined>;
        }, undefined>;
        readonly type: v.LiteralSchema<"define", undefined>;
    }, undefined>,
    v.ObjectSchema<{
        readonly type: v.LiteralSchema<"submit", undefined>;
        readonly group: v.CustomSchema<number, undefined>;
        readonly firstIndex: v.CustomSchema<number, undefined>;
        readonly priority: v.SchemaWithPipe<readonly [
            v.NumberSchema<undefined>,
            v.FiniteAction<number, undefined>
        ]>;
        readonly items: v.GenericSchema<Argument[]>;
        readonly settings: v.OptionalSchema<v.ObjectSchema<{
            readonly need: v.GenericSchema<Need>;
            readonly timeoutMs: v.OptionalSchema<v.SchemaWithPipe<readonly [
                v.NumberSchema<undefined>,
                v.MinValueAction<number, 0, undefined>
            ]>, undefined>;
            readonly durationMs: v.OptionalSchema<v.SchemaWithPipe<readonly [
                v.NumberSchema<undefined>,
                v.MinValueAction<number, 0, undefined>
            ]>, undefined>;
        }, undefined>, undefined>;
        readonly names: v.OptionalSchema<v.ArraySchema<v.NullableSchema<v.StringSchema<undefined>, undefined>, undefined>, undefined>;
    }, undefined>,
    v.ObjectSchema<{
        readonly type: v.LiteralSchema<"runHeld", undefined>;
        readonly group: v.CustomSchema<number, undefined>;
        readonly index: v.CustomSchema<number, undefined>;
        readonly value: v.CustomSchema<Value, undefined>;
    }, undefined>,
    v.ObjectSchema<{
        readonly type: v.LiteralSchema<"settleHeld", undefined>;
        readonly group: v.CustomSchema<number, undefined>;
        readonly index: v.CustomSchema<number, undefined>;
        readonly outcome: v.CustomSchema<Outcome, undefined>;
        readonly fate: v.PicklistSchema<[
            "cached",
            "failed",
            "dependent",
            "cancelled"
        ], undefined>;
    }, undefined>,
    v.ObjectSchema<{
        readonly type: v.LiteralSchema<"countItems", undefined>;
        readonly group: v.CustomSchema<number, undefined>;
        readonly upcoming: v.NullableSchema<v.CustomSchema<number, undefined>, undefined>;
        readonly saved: v.CustomSchema<number, undefined>;
    }, undefined>,
    v.ObjectSchema<{
        readonly type: v.LiteralSchema<"savedCommand", undefined>;
        readonly group: v.CustomSchema<number, undefined>;
        readonly index: v.CustomSchema<number, undefined>;
        readonly item: v.CustomSchema<Value, undefined>;
        readonly name: v.OptionalSchema<v.StringSchema<undefined>, undefined>;
    }, undefined>,
    v.ObjectSchema<{
        readonly type: v.LiteralSchema<"frames", undefined>;
        readonly positions: v.RecordSchema<v.StringSchema<undefined>, v.StringSchema<undefined>, undefined>;
    }, undefined>,
    v.ObjectSchema<{
        readonly type: v.LiteralSchema<"cancel", undefined>;
        readonly group: v.CustomSchema<number, undefined>;
        readonly index: v.CustomSchema<number, undefined>;
    }, undefined>,
    v.ObjectSchema<{
        readonly type: v.LiteralSchema<"cancelWaiting", undefined>;
        readonly group: v.CustomSchema<number, undefined>;
    }, undefined>,
    v.ObjectSchema<{
        readonly type: v.LiteralSchema<"received", undefined>;
        readonly group: v.CustomSchema<number, undefined>;
        readonly indices: v.GenericSchema<number[]>;
    }, undefined>,
    v.ObjectSchema<{
        readonly type: v.LiteralSchema<"finish", undefined>;
        readonly group: v.CustomSchema<number, undefined>;
    }, undefined>,
    v.ObjectSchema<{
        readonly type: v.LiteralSchema<"share", undefined>;
        readonly shared: v.CustomSchema<number, undefined>;
        readonly value: v.OptionalSchema<v.CustomSchema<Value, undefined>, undefined>;
    }, undefined>,
    v.ObjectSchema<{
        readonly type: v.LiteralSchema<"release", undefined>;
        readonly shared: v.CustomSchema<number, undefined>;
    }, undefined>,
    v.ObjectSchema<{
        readonly type: v.LiteralSchema<"consumed", undefined>;
        readonly group: v.CustomSchema<number, undefined>;
        readonly tasks: v.CustomSchema<number, undefined>;
        readonly bytes: v.CustomSchema<number, undefined>;
        readonly position: v.CustomSchema<number, undefined>;
    }, undefined>,
    v.ObjectSchema<{
        readonly type: v.LiteralSchema<"messagesTaken", undefined>;
        readonly ids: v.GenericSchema<number[]>;
    }, undefined>,
    v.ObjectSchema<{
        readonly type: v.LiteralSchema<"askAboutTask", undefined>;
        readonly request: v.CustomSchema<number, undefined>;
        readonly group: v.CustomSchema<number, undefined>;
        readonly index: v.CustomSchema<number, undefined>;
    }, undefined>,
    v.ObjectSchema<{
        readonly type: v.LiteralSchema<"askForWorkers", undefined>;
        readonly request: v.CustomSchema<number, undefined>;
    }, undefined>,
    v.ObjectSchema<{
        readonly type: v.LiteralSchema<"askForProgress", undefined>;
    }, undefined>,
    v.ObjectSchema<{
        readonly type: v.LiteralSchema<"locateFrames", undefined>;
        readonly frames: v.ArraySchema<v.StringSchema<undefined>, undefined>;
    }, undefined>,
    v.ObjectSchema<{
        readonly type: v.LiteralSchema<"parentWaits", undefined>;
        readonly heard: v.CustomSchema<number, undefined>;
        readonly bytes: v.CustomSchema<number, undefined>;
        readonly isImpatient: v.OptionalSchema<v.BooleanSchema<undefined>, undefined>;
    }, undefined>,
    v.ObjectSchema<{
        readonly type: v.LiteralSchema<"askWhenStopped", undefined>;
        readonly request: v.CustomSchema<number, undefined>;
        readonly group: v.CustomSchema<number, undefined>;
        readonly index: v.CustomSchema<number, undefined>;
    }, undefined>,
    v.ObjectSchema<{
        readonly type: v.LiteralSchema<"outputTaken", undefined>;
        readonly worker: v.CustomSchema<number, undefined>;
        readonly bytes: v.CustomSchema<number, undefined>;
    }, undefined>
], undefined>;
type Value = Inline | StoredValue;
type Inline = undefined | null | boolean | number | string | Uint8Array;
type Argument = Outcome | SharedReference | Dependency | KeptArgument | Argument[];
type Outcome = Value | Failure;
interface Failure {
    error: Value;
}
interface SharedReference {
    shared: number;
}
interface Dependency {
    group: number;
    index: number;
}
interface KeptArgument {
    kept: (Value | SharedReference)[];
}
interface Need {
    cores?: number;
    memoryBytes: number;
    gpus: number;
    resources: Record<string, number>;
    ranks?: number;
    nodes?: number;
}
interface Settled {
    type: "settled";
    group: number;
    indices: number[];
    outcomes: Outcome[];
    run?: TaskRun;
}
interface TaskRun {
    attempt: number;
    host: string;
    jobId?: string;
    startedAt: number;
    endedAt?: number;
    peakBytes?: number;
}
interface TaskMessage {
    type: "message";
    id: number;
    group: number;
    index: number;
    name: string;
    value: Outcome;
}
interface TaskStatus {
    type: "taskStatus";
    request: number;
    isRunning: boolean;
    run?: TaskRun;
}
type ForwardedOutput = Omit<Output, "client"> & {
    worker: number;
};
type Output = Extract<FromWorker, {
    type: "output";
}>;
type FromWorker = v.InferOutput<typeof fromWorker>;
declare const fromWorker: v.VariantSchema<"type", [
    v.ObjectSchema<{
        readonly type: v.LiteralSchema<"report", undefined>;
        readonly batch: v.CustomSchema<number, undefined>;
        readonly from: v.CustomSchema<number, undefined>;
        readonly outcomes: v.GenericSchema<Outcome[]>;
        readonly busyMs: v.OptionalSchema<v.SchemaWithPipe<readonly [
            v.NumberSchema<undefined>,
            v.MinValueAction<number, 0, undefined>
        ]>, undefined>;
        readonly lastMs: v.OptionalSchema<v.SchemaWithPipe<readonly [
            v.NumberSchema<undefined>,
            v.MinValueAction<number, 0, undefined>
        ]>, undefined>;
        readonly crash: v.OptionalSchema<v.VariantSchema<"cause", [
            v.ObjectSchema<{
                readonly output: v.StringSchema<undefined>;
                readonly wasReady: v.BooleanSchema<undefined>;
                readonly cause: v.LiteralSchema<"exit", undefined>;
                readonly code: v.NumberSchema<undefined>;
            }, undefined>,
            v.ObjectSchema<{
                readonly output: v.StringSchema<undefined>;
                readonly wasReady: v.BooleanSchema<undefined>;
                readonly cause: v.LiteralSchema<"signal", undefined>;
                readonly signal: v.StringSchema<undefined>;
            }, undefined>,
            v.ObjectSchema<{
                readonly cause: v.LiteralSchema<"outOfMemory", undefined>;
            }, undefined>,
            v.ObjectSchema<{
                readonly cause: v.LiteralSchema<"notStarted", undefined>;
                readonly problem: v.StringSchema<undefined>;
            }, undefined>
        ], undefined>, undefined>;
        readonly isCutOff: v.OptionalSchema<v.BooleanSchema<undefined>, undefined>;
        readonly hasYielded: v.OptionalSchema<v.BooleanSchema<undefined>, undefined>;
        readonly outOfMemory: v.OptionalSchema<v.ObjectSchema<{
            readonly cause: v.PicklistSchema<[
                "kernel",
                "heap",
                "fixedHeap"
            ], undefined>;
            readonly reachedBytes: v.CustomSchema<number, undefined>;
            readonly limitBytes: v.CustomSchema<number, undefined>;
        }, undefined>, undefined>;
        readonly peakBytes: v.OptionalSchema<v.CustomSchema<number, undefined>, undefined>;
        readonly returnFrom: v.OptionalSchema<v.CustomSchema<number, undefined>, undefined>;
        readonly isStalled: v.OptionalSchema<v.BooleanSchema<undefined>, undefined>;
    }, undefined>,
    v.ObjectSchema<{
        readonly value: v.OptionalSchema<v.CustomSchema<Outcome, undefined>, undefined>;
        readonly runner: v.CustomSchema<number, undefined>;
        readonly batch: v.CustomSchema<number, undefined>;
        readonly position: v.CustomSchema<number, undefined>;
        readonly type: v.LiteralSchema<"sent", undefined>;
    }, undefined>,
    v.ObjectSchema<{
        readonly value: v.OptionalSchema<v.CustomSchema<Outcome, undefined>, undefined>;
        readonly request: v.CustomSchema<number, undefined>;
        readonly digest: v.StringSchema<undefined>;
        readonly runner: v.CustomSchema<number, undefined>;
        readonly batch: v.CustomSchema<number, undefined>;
        readonly position: v.CustomSchema<number, undefined>;
        readonly type: v.LiteralSchema<"saved", undefined>;
    }, undefined>,
    v.ObjectSchema<{
        readonly type: v.LiteralSchema<"memoryUse", undefined>;
        readonly batches: v.ArraySchema<v.ObjectSchema<{
            readonly batch: v.CustomSchema<number, undefined>;
            readonly bytes: v.CustomSchema<number, undefined>;
            readonly peakBytes: v.CustomSchema<number, undefined>;
        }, undefined>, undefined>;
        readonly totalBytes: v.CustomSchema<number, undefined>;
    }, undefined>,
    v.ObjectSchema<{
        readonly type: v.LiteralSchema<"output", undefined>;
        readonly client: v.CustomSchema<number, undefined>;
        readonly stream: v.PicklistSchema<[
            "stdout",
            "stderr"
        ], undefined>;
        readonly data: v.CustomSchema<Uint8Array<ArrayBufferLike>, undefined>;
    }, undefined>,
    v.ObjectSchema<{
        readonly type: v.LiteralSchema<"moduleChanged", undefined>;
        readonly client: v.CustomSchema<number, undefined>;
        readonly group: v.CustomSchema<number, undefined>;
        readonly file: v.StringSchema<undefined>;
        readonly runs: v.PicklistSchema<[
            "submitted",
            "edited"
        ], undefined>;
    }, undefined>,
    v.ObjectSchema<{
        readonly type: v.LiteralSchema<"notice", undefined>;
        readonly client: v.CustomSchema<number, undefined>;
        readonly text: v.StringSchema<undefined>;
    }, undefined>,
    v.ObjectSchema<{
        readonly type: v.LiteralSchema<"ending", undefined>;
    }, undefined>,
    v.ObjectSchema<{
        readonly type: v.LiteralSchema<"stillHere", undefined>;
        readonly batch: v.CustomSchema<number, undefined>;
    }, undefined>,
    v.ObjectSchema<{
        readonly type: v.LiteralSchema<"leaving", undefined>;
        readonly reason: v.PicklistSchema<[
            "walltime",
            "signal"
        ], undefined>;
    }, undefined>,
    v.ObjectSchema<{
        readonly type: v.LiteralSchema<"failed", undefined>;
        readonly problem: v.StringSchema<undefined>;
    }, undefined>
], undefined>;
type ModuleChanged = Extract<FromWorker, {
    type: "moduleChanged";
}>;
interface ClusterStatus {
    workers: number;
    slots: number;
    jobs: JobView[];
}
interface JobView {
    id: string;
    pool: string;
    phase: "pending" | "running" | "ending" | "ended";
    state: string;
    cancelled?: boolean;
    reason?: string;
    expectedStartAt?: number;
    logPath?: string;
}
interface WorkerView {
    id: string;
    jobId?: string;
    pool?: string;
    host: string;
    address: string;
    resources: WorkerResources;
    joinedAt: number;
    endsAt: number;
    running: number;
    idleSince?: number;
    draining: boolean;
}
interface WorkerResources {
    cores: number;
    memoryBytes: number;
    gpus: number;
    processes: number;
    resources: Record<string, number>;
}
interface TaskProgress {
    tasks: TaskTotals;
    workers: number;
    runners: number;
    isOpenEnded?: boolean;
}
interface TaskTotals {
    done: number;
    cached: number;
    failed: number;
    cancelled: number;
    cutOff: number;
    running: number;
    waiting: number;
}
interface TaskOptions {
    name?: string;
    cores?: number;
    ranks?: number;
    nodes?: number;
    memory?: string;
    gpus?: number;
    resources?: Record<string, number>;
    retries?: number;
    timeout?: string;
    duration?: string;
    priority?: number;
    signal?: AbortSignal;
    forwardOutput?: boolean;
    keepClasses?: boolean;
    grace?: string;
    freshRunner?: boolean;
    onMessage?(this: void, message: unknown, sender: MessageSender): unknown;
    progress?: boolean;
    after?: PromiseLike<unknown> | readonly PromiseLike<unknown>[];
    inputs?: string | URL | readonly (string | URL)[];
    outputs?: string | URL | readonly (string | URL)[];
    log?: string | URL;
    cache?: boolean;
    dryRun?: boolean;
}
interface MessageSender {
    index: number | undefined;
    name: string;
}
type AllDelivered<Passed extends readonly unknown[]> = {
    -readonly [Key in keyof Passed]: Delivered<Passed[Key]>;
};
type Delivered<Passed> = Passed extends readonly unknown[] ? {
    [Key in keyof Passed]: Dereferenced<Passed[Key]>;
} : Dereferenced<Passed>;
type Dereferenced<Passed> = Passed extends Future<infer Value> ? Value : Passed extends Shared<infer Value> ? Value : Passed;
interface Future<Result> extends Promise<Result> {
    cancel(): void;
    info(): Promise<TaskInfo>;
}
interface TaskInfo {
    name: string;
    state: "waiting" | "running" | "done" | "cached" | "failed" | "cancelled";
    attempts: number;
    host?: string;
    jobId?: string;
    startedAt?: number;
    endedAt?: number;
    peakMemoryBytes?: number;
}
interface Shared<Value> {
    readonly [SHARED_VALUE]: Value;
    release(): void;
}
declare const SHARED_VALUE: unique symbol;
type Inputs<Args extends readonly unknown[]> = {
    [Key in keyof Args]: Input<Args[Key]>;
};
type Input<Value> = Value | Reference<Value> | (Value extends readonly unknown[] ? {
    [Key in keyof Value]: Value[Key] | Reference<Value[Key]>;
} : never);
type Reference<Value> = Future<Value> | Shared<Value>;
type ArgumentTuple = readonly unknown[] | [
];
type ItemFunction<Item, Args extends ArgumentTuple, Result> = (item: Delivered<Item>, ...args: NoInfer<AllDelivered<Args>>) => Result;
interface PerItemMapOptions<Item, Args extends readonly unknown[] = readonly unknown[]> extends Omit<MapOptions<Args>, PerItemName>, PerItemOptions<Item> {
}
interface MapOptions<Args extends readonly unknown[] = readonly unknown[]> extends TaskOptions {
    args?: Args;
    checkpoint?: string | URL | {
        path: string | URL;
        reuse?: boolean;
    };
}
type PerItemName = "name" | "priority" | "cores" | "memory" | "gpus" | "duration" | "timeout" | "inputs" | "outputs" | "log";
type PerItemOptions<Item> = {
    [Name in keyof Pick<TaskOptions, PerItemName>]?: TaskOptions[Name] | ((item: Item, index: number) => TaskOptions[Name]);
};
type OptionsFor<Args extends unknown[], Options> = [
] extends Args ? [
    options?: Options
] : [
    options: Options & {
        args: unknown;
    }
];
type ItemSource<Item> = Iterable<Item> | AsyncIterable<Item>;
interface PerItemStreamOptions<Item, Args extends readonly unknown[] = readonly unknown[]> extends Omit<StreamOptions<Args>, PerItemName>, PerItemOptions<Item> {
}
interface StreamOptions<Args extends readonly unknown[] = readonly unknown[]> extends MapOptions<Args> {
    ordered?: boolean;
    lookahead?: number;
}
type SettledItem<Item, Result> = {
    index: number;
    item: Item;
} & PromiseSettledResult<Result>;
interface ExecOptions extends TaskOptions, CommandOptions {
}
interface CommandOptions {
    cwd?: string;
    env?: Record<string, string | undefined>;
    input?: string | Uint8Array;
    inputFile?: string;
    reject?: boolean;
    maxBuffer?: number;
    stripFinalNewline?: boolean;
    encoding?: "utf8" | "latin1" | "base64";
    stdout?: CommandOutput;
    stderr?: CommandOutput;
}
type CommandOutput = "pipe" | "ignore" | "inherit" | {
    file: string;
    append?: boolean;
};
interface CommandResult {
    exitCode?: number;
    signal?: string;
    stdout: string;
    stderr: string;
    outOfMemory?: true;
}
declare function connect(connectionFile: string | URL, options?: TaskOptions): Promise<Client>;
declare function moduleTask<F extends (...args: never[]) => unknown = (...args: unknown[]) => unknown>(url: string | URL, exportName?: string): F;
interface BatchClusterOptions extends BatchPoolOptions, ClusterWideOptions, NetworkOptions, BatchCommandsOptions {
}
interface BatchPoolOptions extends TagOptions, WorkerOptions, QueueOptions, RequestOverrides, ScriptOptions, EpilogueOptions, StuckJobOptions {
    launcher?: string;
    workerCommand?: string | readonly string[];
    jobArray?: boolean;
}
interface TagOptions {
    jobTag?: JobTag;
}
type JobTag = "name" | "auto" | "none";
interface WorkerOptions {
    cores?: number;
    memory?: string;
    gpus?: number;
    resources?: Record<string, number>;
    processes?: number;
    walltime?: string;
    nodePath?: string;
    nodeOptions?: string | readonly string[];
    mpiLauncher?: string;
    deathTimeout?: string;
    localDirectory?: string;
    logDirectory?: string;
    maxPendingJobs?: number;
}
interface QueueOptions extends JobPlacement {
    partition?: string;
    jobName?: string;
    nodes?: number;
}
interface JobPlacement {
    queue?: string;
    account?: string;
    qos?: string;
    constraint?: string;
}
interface RequestOverrides {
    jobCpu?: number;
    jobMem?: string;
}
interface ScriptOptions {
    shebang?: string;
    jobExtraDirectives?: readonly string[];
    jobDirectivesSkip?: readonly string[];
    jobScriptPrologue?: readonly string[];
}
interface EpilogueOptions {
    jobScriptEpilogue?: readonly string[];
}
interface StuckJobOptions {
    stuckJobs?: StuckJobs;
}
type StuckJobs = "fail" | "wait";
interface ClusterWideOptions {
    directory?: string;
    runName?: string;
    heartbeatTimeout?: string;
    port?: number | string | readonly [
        number,
        number
    ];
}
interface NetworkOptions {
    interface?: string | readonly string[];
    host?: string;
}
interface BatchCommandsOptions {
    submitCommand?: string | readonly string[];
    submitArgs?: string | readonly string[];
    cancelCommand?: string | readonly string[];
    commandTimeout?: string;
    pollInterval?: string;
}
declare abstract class Cluster<PoolOptions extends object = object> extends EventEmitter<ClusterEvents> {
    readonly connectionFile: string;
    protected constructor(definition: ClusterDefinition);
    get jobs(): JobView[];
    get workers(): WorkerView[];
    jobScript(): string;
    scale(options: ScaleOptions): Promise<void>;
    adapt(options?: AdaptOptions): Promise<void>;
    addPool(name: string, options?: PoolOptions): Pool;
    waitForWorkers(count?: number, options?: {
        timeout?: string;
    }): Promise<void>;
    dashboard(options?: DashboardOptions): Promise<string>;
    report(path: string | URL): Promise<string>;
    start(): Promise<void>;
    close(): Promise<void>;
    [Symbol.asyncDispose](): Promise<void>;
    [OPEN_CHANNEL](): Channel;
}
interface ClusterEvents {
    jobSubmitted: [
        job: JobView
    ];
    jobStarted: [
        job: JobView
    ];
    jobEnded: [
        job: JobView
    ];
    workerJoined: [
        worker: WorkerView
    ];
    workerLeft: [
        worker: WorkerView,
        reason: LeaveReason
    ];
    poolStopped: [
        pool: string,
        error: Error
    ];
    notice: [
        message: string
    ];
    close: [
    ];
}
type LeaveReason = "signal" | "walltime" | "drained" | "lost";
interface ClusterDefinition {
    settings: ClusterSettings;
    directory: string;
    tagPrefix: string;
    chooseNetwork(): Network;
    createBackend(host: BackendHost): Backend;
    batchSystem?: BatchSystem;
    transfersFiles?: boolean;
    masterJobs?: MasterJobs;
    defaultJobs?: number;
    nodeCount?: number;
    obstacle?: Error;
}
type ClusterSettings = SettingsOf<RowsFor<typeof COMMON_OPTIONS, "batch">>;
type SettingsOf<Table> = ParsedOptions<SchemasOf<Table>>;
type ParsedOptions<Entries extends v.ObjectEntries> = v.InferOutput<v.ObjectSchema<Entries, undefined>>;
type SchemasOf<Table> = {
    [Name in keyof Table]: Table[Name] extends {
        schema: infer Schema extends v.GenericSchema;
    } ? Schema : never;
};
type RowsFor<Table, Scope extends OptionScope> = {
    [Name in keyof Table as Scope extends ScopesOf<Table[Name]> ? Name : never]: Table[Name];
};
type OptionScope = "batch" | "pool" | "master" | "stageRequest" | "local" | "allocation" | "stage";
type ScopesOf<Row> = Row extends {
    appliesTo: readonly (infer Scope)[];
} ? Scope : never;
declare const COMMON_OPTIONS: {
    cores: {
        schema: v.OptionalSchema<v.GenericSchema<number>, undefined>;
        appliesTo: readonly [
            "local",
            "allocation",
            "batch",
            "pool",
            "master",
            "stageRequest"
        ];
        requestField: "cores";
        displaces: string[];
        flag: {
            kind: "count";
            help: string;
        };
        dask: {
            cores: typeof asCount;
        };
    };
    memory: {
        schema: v.OptionalSchema<v.GenericSchema<string, number>, undefined>;
        appliesTo: readonly [
            "local",
            "allocation",
            "batch",
            "pool",
            "master",
            "stageRequest"
        ];
        requestField: "memoryBytes";
        displaces: string[];
        flag: {
            kind: "text";
            value: string;
            help: string;
        };
        dask: {
            memory: typeof asSize;
        };
    };
    gpus: {
        schema: v.OptionalSchema<v.GenericSchema<number>, undefined>;
        appliesTo: readonly [
            "local",
            "allocation",
            "batch",
            "pool",
            "master",
            "stageRequest"
        ];
        requestField: "gpus";
        flag: {
            kind: "count";
            help: string;
        };
    };
    nodes: {
        schema: v.OptionalSchema<v.GenericSchema<number>, undefined>;
        appliesTo: readonly [
            "batch",
            "pool",
            "master",
            "stageRequest"
        ];
        requestField: "nodes";
        flag: {
            kind: "count";
            help: string;
        };
    };
    ntasks: {
        schema: v.OptionalSchema<v.GenericSchema<number>, undefined>;
        appliesTo: "stageRequest"[];
        requestField: "ntasks";
    };
    walltime: {
        schema: v.OptionalSchema<v.GenericSchema<string, number>, undefined>;
        appliesTo: ("batch" | "pool" | "master" | "stageRequest" | "local")[];
        requestField: "walltimeSeconds";
        flag: {
            kind: "text";
            value: string;
            help: string;
        };
        dask: {
            walltime: DaskReader;
        };
    };
    jobCpu: {
        schema: v.OptionalSchema<v.GenericSchema<number>, undefined>;
        appliesTo: ("batch" | "pool" | "stageRequest")[];
        requestField: "cores";
        flag: {
            kind: "count";
            help: string;
        };
        dask: {
            "job-cpu": typeof asCount;
            ncpus: typeof asCount;
        };
    };
    jobMem: {
        schema: v.OptionalSchema<v.GenericSchema<string, number>, undefined>;
        appliesTo: ("batch" | "pool" | "stageRequest")[];
        requestField: "memoryBytes";
        flag: {
            kind: "text";
            value: string;
            help: string;
        };
        dask: {
            "job-mem": typeof asDirectiveSize;
            mem: typeof asSize;
        };
    };
    queue: {
        schema: v.OptionalSchema<v.GenericSchema<string>, undefined>;
        appliesTo: readonly [
            "batch",
            "pool",
            "master",
            "stageRequest"
        ];
        requestField: "queue";
        displaces: string[];
        masterInherits: true;
        flag: {
            kind: "text";
            value: string;
            help: string;
        };
        dask: {
            queue: typeof asText;
        };
    };
    partition: {
        schema: v.OptionalSchema<v.GenericSchema<string>, undefined>;
        appliesTo: readonly [
            "batch",
            "pool",
            "master",
            "stageRequest"
        ];
        requestField: "queue";
        displaces: string[];
        masterInherits: true;
        flag: {
            kind: "text";
            value: string;
            help: string;
        };
    };
    account: {
        schema: v.OptionalSchema<v.StringSchema<"Use a string.">, undefined>;
        appliesTo: readonly [
            "batch",
            "pool",
            "master",
            "stageRequest"
        ];
        requestField: "account";
        masterInherits: true;
        flag: {
            kind: "text";
            value: string;
            help: string;
        };
        dask: {
            project: typeof asText;
            account: typeof asText;
        };
    };
    qos: {
        schema: v.OptionalSchema<v.StringSchema<"Use a string.">, undefined>;
        appliesTo: readonly [
            "batch",
            "pool",
            "master",
            "stageRequest"
        ];
        requestField: "qos";
        masterInherits: true;
        flag: {
            kind: "text";
            value: string;
            help: string;
        };
    };
    constraint: {
        schema: v.OptionalSchema<v.StringSchema<"Use a string.">, undefined>;
        appliesTo: readonly [
            "batch",
            "pool",
            "master",
            "stageRequest"
        ];
        requestField: "constraint";
        flag: {
            kind: "text";
            value: string;
            help: string;
        };
    };
    jobName: {
        schema: v.OptionalSchema<v.GenericSchema<string>, undefined>;
        appliesTo: readonly [
            "batch",
            "pool",
            "master",
            "stageRequest"
        ];
        requestField: "jobName";
        flag: {
            kind: "text";
            value: string;
            help: string;
        };
        dask: {
            name: typeof asText;
            "job-name": typeof asText;
        };
    };
    shebang: {
        schema: v.OptionalSchema<v.GenericSchema<string>, undefined>;
        appliesTo: readonly [
            "batch",
            "pool",
            "master",
            "stage"
        ];
        masterInherits: true;
        flag: {
            kind: "text";
            value: string;
            help: string;
        };
        dask: {
            shebang: DaskReader;
        };
    };
    jobExtraDirectives: {
        schema: v.OptionalSchema<v.GenericSchema<readonly string[], string[]>, undefined>;
        appliesTo: readonly [
            "batch",
            "pool",
            "master",
            "stage"
        ];
        flag: {
            kind: "list";
            value: string;
            help: string;
        };
        dask: {
            "job-extra": typeof asLines;
            "job-extra-directives": typeof asLines;
        };
    };
    jobDirectivesSkip: {
        schema: v.OptionalSchema<v.GenericSchema<readonly string[], string[]>, undefined>;
        appliesTo: readonly [
            "batch",
            "pool",
            "master",
            "stage"
        ];
        masterInherits: true;
        flag: {
            kind: "list";
            value: string;
            help: string;
        };
        dask: {
            "header-skip": DaskReader;
            "job-directives-skip": DaskReader;
        };
    };
    jobScriptPrologue: {
        schema: v.OptionalSchema<v.GenericSchema<readonly string[], string[]>, undefined>;
        appliesTo: readonly [
            "batch",
            "pool",
            "master",
            "stage"
        ];
        masterInherits: true;
        flag: {
            kind: "list";
            value: string;
            help: string;
        };
        dask: {
            "env-extra": typeof asLines;
            "job-script-prologue": typeof asLines;
        };
    };
    jobScriptEpilogue: {
        schema: v.OptionalSchema<v.GenericSchema<readonly string[], string[]>, undefined>;
        appliesTo: ("batch" | "pool" | "master")[];
        flag: {
            kind: "list";
            value: string;
            help: string;
        };
        dask: {
            "job-script-epilogue": typeof asLines;
        };
    };
    nodePath: {
        schema: v.OptionalSchema<v.SchemaWithPipe<readonly [
            v.GenericSchema<string>,
            v.CheckAction<string, "Give only the path of node. Put what starts it, such as srun or a container, in `launcher`, and its flags in `nodeOptions`.">
        ]>, undefined>;
        appliesTo: ("batch" | "pool" | "master" | "local" | "allocation")[];
        masterInherits: true;
        flag: {
            kind: "text";
            value: string;
            help: string;
        };
    };
    nodeOptions: {
        schema: v.OptionalSchema<v.GenericSchema<string | readonly string[], string[]>, undefined>;
        appliesTo: ("batch" | "pool" | "master" | "local" | "allocation")[];
        flag: {
            kind: "list";
            value: string;
            help: string;
        };
    };
    logDirectory: {
        schema: v.OptionalSchema<v.GenericSchema<string>, undefined>;
        appliesTo: ("batch" | "pool" | "master" | "local" | "allocation")[];
        masterInherits: true;
        flag: {
            kind: "text";
            value: string;
            help: string;
        };
        dask: {
            "log-directory": typeof asPath;
        };
    };
    processes: {
        schema: v.OptionalSchema<v.GenericSchema<number>, undefined>;
        appliesTo: readonly [
            "local",
            "allocation",
            "batch",
            "pool"
        ];
        flag: {
            kind: "count";
            help: string;
        };
        dask: {
            processes: typeof asCount;
        };
    };
    resources: {
        schema: v.OptionalSchema<v.GenericSchema<Record<string, number>>, undefined>;
        appliesTo: readonly [
            "local",
            "allocation",
            "batch",
            "pool"
        ];
        flag: {
            kind: "counters";
            value: string;
            help: string;
        };
        dask: {
            extra: DaskReader;
            "worker-extra-args": DaskReader;
        };
    };
    localDirectory: {
        schema: v.OptionalSchema<v.GenericSchema<string>, undefined>;
        appliesTo: readonly [
            "local",
            "allocation",
            "batch",
            "pool"
        ];
        flag: {
            kind: "text";
            value: string;
            help: string;
        };
        dask: {
            "local-directory": typeof withOnlyPlainVariables;
        };
    };
    deathTimeout: {
        schema: v.OptionalSchema<v.GenericSchema<string, number>, undefined>;
        appliesTo: readonly [
            "local",
            "allocation",
            "batch",
            "pool"
        ];
        flag: {
            kind: "text";
            value: string;
            help: string;
        };
        dask: {
            "death-timeout": typeof asDuration;
        };
    };
    launcher: {
        schema: v.OptionalSchema<v.GenericSchema<string>, undefined>;
        appliesTo: ("batch" | "pool")[];
        flag: {
            kind: "text";
            value: string;
            help: string;
        };
    };
    mpiLauncher: {
        schema: v.OptionalSchema<v.SchemaWithPipe<readonly [
            v.GenericSchema<string>,
            v.IncludesAction<string, "{ranks}", "Say where the number of ranks goes, as in \"mpirun -np {ranks}\".">
        ]>, undefined>;
        appliesTo: readonly [
            "local",
            "allocation",
            "batch",
            "pool"
        ];
        flag: {
            kind: "text";
            value: string;
            help: string;
        };
    };
    workerCommand: {
        schema: v.OptionalSchema<v.UnionSchema<[
            v.GenericSchema<string>,
            v.SchemaWithPipe<readonly [
                v.GenericSchema<readonly string[], string[]>,
                v.NonEmptyAction<string[], "Name a program.">,
                v.TransformAction<string[], string[]>
            ]>
        ], "Use a string, or an array of strings.">, undefined>;
        appliesTo: ("batch" | "pool")[];
        flag: {
            kind: "text";
            value: string;
            help: string;
        };
    };
    srunArgs: {
        schema: v.OptionalSchema<v.GenericSchema<string | readonly string[], string[]>, undefined>;
        appliesTo: "allocation"[];
        flag: {
            kind: "list";
            value: string;
            help: string;
        };
    };
    directory: {
        schema: v.OptionalSchema<v.GenericSchema<string>, ".batchpool">;
        appliesTo: readonly [
            "local",
            "allocation",
            "batch"
        ];
        masterInherits: true;
        flag: {
            kind: "text";
            value: string;
            help: string;
        };
        dask: {
            "shared-temp-directory": typeof asPath;
        };
    };
    runName: {
        schema: v.OptionalSchema<v.SchemaWithPipe<readonly [
            v.GenericSchema<string>,
            v.RegexAction<string, "Use up to 200 characters, with no slash.">
        ]>, undefined>;
        appliesTo: readonly [
            "local",
            "allocation",
            "batch"
        ];
        flag: {
            kind: "text";
            name: string;
            value: string;
            help: string;
        };
    };
    heartbeatTimeout: {
        schema: v.OptionalSchema<v.GenericSchema<string, number>, "30s">;
        appliesTo: readonly [
            "local",
            "allocation",
            "batch"
        ];
        flag: {
            kind: "text";
            value: string;
            help: string;
        };
    };
    interface: {
        schema: v.OptionalSchema<v.SchemaWithPipe<readonly [
            v.GenericSchema<string | readonly string[], string[]>,
            v.NonEmptyAction<string[], "Name an interface, or leave it out.">
        ]>, undefined>;
        appliesTo: ("batch" | "allocation")[];
        displaces: string[];
        flag: {
            kind: "list";
            value: string;
            help: string;
        };
        dask: {
            interface: DaskReader;
            "scheduler-options.interface": DaskReader;
        };
    };
    host: {
        schema: v.OptionalSchema<v.SchemaWithPipe<readonly [
            v.GenericSchema<string>,
            v.RegexAction<string, "Use a host name or an IPv4 address. The port is `port`.">
        ]>, undefined>;
        appliesTo: ("batch" | "allocation")[];
        displaces: string[];
        flag: {
            kind: "text";
            value: string;
            help: string;
        };
        dask: {
            "scheduler-options.host": typeof asHostOfAddress;
            "scheduler-options.contact_address": DaskReader;
        };
    };
    port: {
        schema: v.OptionalSchema<v.GenericSchema<string | number | readonly [
            number,
            number
        ], [
            number,
            number
        ]>, undefined>;
        appliesTo: readonly [
            "local",
            "allocation",
            "batch"
        ];
        flag: {
            kind: "text";
            value: string;
            help: string;
        };
        dask: {
            "scheduler-options.host": typeof asPortOfAddress;
            "scheduler-options.port": typeof asPort;
        };
    };
    maxPendingJobs: {
        schema: v.OptionalSchema<v.GenericSchema<number>, undefined>;
        appliesTo: ("batch" | "pool" | "local" | "stage")[];
        flag: {
            kind: "count";
            help: string;
        };
    };
    jobArray: {
        schema: v.OptionalSchema<v.GenericSchema<boolean>, undefined>;
        appliesTo: ("batch" | "pool" | "stage")[];
        flag: {
            kind: "switch";
            help: string;
        };
    };
    jobTag: {
        schema: v.OptionalSchema<v.PicklistSchema<[
            "auto",
            "name",
            "none"
        ], "Use \"auto\", \"name\" or \"none\".">, undefined>;
        appliesTo: readonly [
            "batch",
            "pool",
            "master",
            "stage"
        ];
        masterInherits: true;
        flag: {
            kind: "text";
            value: string;
            help: string;
        };
    };
    stuckJobs: {
        schema: v.OptionalSchema<v.PicklistSchema<[
            "fail",
            "wait"
        ], "Use \"fail\" or \"wait\".">, undefined>;
        appliesTo: ("batch" | "pool" | "stage")[];
        flag: {
            kind: "text";
            value: string;
            help: string;
        };
    };
    pollInterval: {
        schema: v.OptionalSchema<v.GenericSchema<string, number>, undefined>;
        appliesTo: ("batch" | "stage")[];
        flag: {
            kind: "text";
            value: string;
            help: string;
        };
    };
    submitCommand: {
        schema: v.OptionalSchema<v.SchemaWithPipe<readonly [
            v.GenericSchema<string | readonly string[], string[]>,
            v.NonEmptyAction<string[], "Name a program.">,
            v.TransformAction<string[], string[]>
        ]>, undefined>;
        appliesTo: ("batch" | "stage")[];
        systemSetting: string;
        masterInherits: true;
        flag: {
            kind: "text";
            value: string;
            help: string;
        };
    };
    submitArgs: {
        schema: v.OptionalSchema<v.GenericSchema<string | readonly string[], string[]>, undefined>;
        appliesTo: ("batch" | "stage")[];
        systemSetting: string;
        masterInherits: true;
        flag: {
            kind: "list";
            value: string;
            help: string;
        };
        dask: {
            "submit-command-extra": typeof asLines;
        };
    };
    cancelCommand: {
        schema: v.OptionalSchema<v.SchemaWithPipe<readonly [
            v.GenericSchema<string | readonly string[], string[]>,
            v.NonEmptyAction<string[], "Name a program.">,
            v.TransformAction<string[], string[]>
        ]>, undefined>;
        appliesTo: ("batch" | "stage")[];
        systemSetting: string;
        masterInherits: true;
        flag: {
            kind: "text";
            value: string;
            help: string;
        };
        dask: {
            "cancel-command-extra": DaskReader;
        };
    };
    commandTimeout: {
        schema: v.OptionalSchema<v.GenericSchema<string, number>, undefined>;
        appliesTo: ("batch" | "stage")[];
        systemSetting: string;
        masterInherits: true;
        flag: {
            kind: "text";
            value: string;
            help: string;
        };
    };
};
declare function asCount(value: unknown): unknown;
declare function asSize(value: unknown): string;
type DaskReader = (value: unknown, context: DaskContext) => unknown;
interface DaskContext {
    dask: DaskDialect;
    programs: {
        cancel: string;
    };
    valueOf(key: string): unknown;
}
interface DaskDialect {
    section: string;
    walltimeUnit: "minutes" | "seconds";
    hasHoursAndMinutes?: boolean;
    resourceFlag?: string;
    directives?: Record<string, string>;
    accountVariable?: string;
}
declare function asDirectiveSize(value: unknown): string;
declare function asText(value: unknown): string;
declare function asLines(value: unknown): string[];
declare function asPath(value: unknown): string;
declare function withOnlyPlainVariables(value: unknown): string;
declare function asDuration(value: unknown): string;
declare function asHostOfAddress(value: unknown): string | undefined;
declare function asPortOfAddress(value: unknown): number | undefined;
declare function asPort(value: unknown): unknown;
interface Network {
    bind: string;
    advertise: string[];
}
interface BackendHost {
    readonly directory: string;
    readonly connectionFile: string;
    readonly tagPrefix: string;
    jobIds(): string[];
    writtenOffJobIds(): string[];
    onAnswer(answer: QueueAnswer): void;
    onQueryFailed(askedAt: number): void;
    onNodesListed(pool: string, nodes: readonly WorkerResources[]): void;
    guard(queue: GuardedQueue): void;
    notify(message: string): void;
    fail(cause: Error): void;
}
interface QueueAnswer {
    jobs: ReadonlyMap<string, JobStatus>;
    askedAt: number;
}
interface JobStatus {
    id: string;
    tag?: string;
    name?: string;
    script?: string;
    arrayIndex?: number;
    phase: JobPhase;
    state: string;
    reason?: string;
    stuck?: string;
    mayClearWithinMs?: number;
    isHeldForMemory?: boolean;
    node?: string;
    submittedAt?: number;
    expectedStartAt?: number;
    startedAt?: number;
    endsAt?: number;
    outcome?: JobOutcome;
}
type JobPhase = "ending" | "pending" | "running" | "ended" | "unknown";
interface JobOutcome {
    result: "completed" | "failed" | "cancelled" | "timeout" | "out-of-memory" | "lost" | "unknown";
    state: string;
    exitCode?: number;
    signal?: number;
    reason?: string;
    node?: string;
}
interface GuardedQueue {
    system: SystemSpec;
    jobs: ReadonlyMap<string, OwnJob>;
    isSubmitting: boolean;
}
interface SystemSpec {
    name: string;
    settings: SystemSettings;
    module?: string;
}
interface SystemSettings {
    submitCommand?: readonly string[];
    submitArgs?: readonly string[];
    cancelCommand?: readonly string[];
    commandTimeoutMs?: number;
    [setting: string]: unknown;
}
type OwnJob = v.InferOutput<typeof OWN_JOB>;
declare const OWN_JOB: v.ObjectSchema<{
    readonly id: v.StringSchema<undefined>;
    readonly name: v.OptionalSchema<v.StringSchema<undefined>, undefined>;
    readonly script: v.OptionalSchema<v.StringSchema<undefined>, undefined>;
    readonly wasListed: v.OptionalSchema<v.BooleanSchema<undefined>, undefined>;
    readonly knownAt: v.NumberSchema<undefined>;
}, undefined>;
interface Backend {
    readonly cancelsFirst?: boolean;
    definePool(name: string, options: object): PoolBackend;
    cancel(ids: readonly string[]): Promise<void>;
    adopt?(): Promise<void>;
    pollSoon(): void;
    close(ids: readonly string[], idsInEpilogue: readonly string[]): Promise<boolean>;
}
interface PoolBackend {
    readonly config: PoolConfig;
    readonly script: string;
    readonly maximumJobs: number;
    submit(tag: string, count: number, avoidedNodes: readonly string[]): Promise<SubmitResult>;
    inspect?(job: EndedJob, asksRecords: boolean): Promise<EndSign>;
    explain(job: EndedJob, awaitsRecord: boolean): Promise<JobEnd>;
    logPath(id: string): string | undefined;
}
interface PoolConfig {
    name: string;
    worker: WorkerResources;
    nodes: number;
    allocationNodes?: number;
    whyNoSpan?: string;
    walltimeMs: number;
    maxPendingJobs: number;
    jobArray: boolean;
    graceMs: number;
    hasEpilogue?: boolean;
    canAvoidNodes?: boolean;
    stuckJobs?: StuckJobs;
}
type SubmitResult = {
    status: "accepted";
    ids: string[];
    name?: string;
} | {
    status: SubmitFailure;
    error: BatchpoolError;
    isQueueEmpty?: boolean;
    isUntraceable?: boolean;
    isUnconfirmed?: boolean;
};
type SubmitFailure = "refused" | "limited" | "uncertain";
interface EndedJob {
    id: string;
    status?: JobStatus;
    submittedAt?: number;
}
type EndSign = "none" | "certain" | "likely" | "possible";
interface JobEnd {
    outcome: JobOutcome;
    logPath?: string;
    logTail?: string;
}
interface BatchSystem {
    readonly name: string;
    readonly syntax: ScriptSyntax;
    submit(submission: JobSubmission): Promise<SubmitResult>;
    query(selection: JobSelection): Promise<JobStatus[]>;
    outcomes(ids: readonly string[], options?: JobRecordOptions): Promise<Map<string, JobOutcome>>;
    readonly recordsLagMs?: number;
    cancel(ids: readonly string[], options?: JobCancelOptions): Promise<void>;
    readonly cancelsByName?: boolean;
    cancelCommands?(ids: readonly string[]): string[];
    readonly needsTag?: boolean;
    toJSON(): SystemSpec;
}
interface ScriptSyntax {
    readonly prefix: string;
    directives(request: JobRequest): string[];
    parse(directive: string): DirectiveSetting[];
    check?(directive: string, use: "extra" | "skip"): void;
    readonly arrayOption?: string;
    excludes?(option: string): readonly string[];
    logPath(header: readonly DirectiveSetting[], id: string, request: JobRequest): string | undefined;
    jobId(request: JobRequest): string;
    readonly arrayIndex?: string;
    preamble?(request: JobRequest, header: readonly DirectiveSetting[], shebang: string): string[];
    readonly launcher?: {
        name: string;
        words(header: readonly DirectiveSetting[]): ShellWord[];
    };
}
interface JobRequest extends JobPlacement {
    jobName: string;
    nodes?: number;
    ntasks?: number;
    cores?: number;
    memoryBytes?: number;
    gpus?: number;
    gres?: string;
    walltimeSeconds?: number;
    requeue?: boolean;
    surviveNodeLoss?: boolean;
    warningSeconds?: number;
    log?: LogPath;
    errorLog?: LogPath;
    array?: boolean;
    project?: string;
    parallelEnvironment?: string;
    resourceSpec?: string;
    diskBytes?: number;
    transferFiles?: readonly string[];
}
type LogPath = string | {
    beforeId: string;
    afterId: string;
};
interface DirectiveSetting {
    option: string;
    value?: string;
}
type ShellWord = string | {
    shell: string;
};
interface JobSubmission {
    scriptPath: string;
    tag: string;
    jobTag?: JobTag;
    arraySize?: number;
    cwd?: string;
}
interface JobSelection {
    ids?: readonly string[];
    tagPrefixes?: readonly string[];
    everyJob?: boolean;
}
interface JobRecordOptions {
    endedAfter?: number;
}
interface JobCancelOptions {
    pendingOnly?: boolean;
    name?: string;
    onProgress?: () => void;
}
declare class MasterJobs {
    constructor(site: BatchSite, directory: string, cluster: SubmitterSettings);
    describe(options: MasterOptions): MasterScript;
    submit(options: MasterOptions): Promise<MasterJob>;
    submitWithTag(options: MasterOptions, tagPrefix: string): Promise<TaggedMasterJob>;
}
interface BatchSite {
    description: SystemDescription;
    system: BatchSystem;
    cwd: string;
}
interface SystemDescription {
    title: string;
    createAdapter(settings: SystemSettings, cleanEnvironment: () => NodeJS.ProcessEnv): BatchSystem;
    options?: OptionTable;
    chooseVariant?(settings: object): SystemDescription | undefined;
    systemLogName?(id: string): string;
    findLog?(header: readonly DirectiveSetting[], job: {
        id: string;
        node?: string;
    }, cwd: string): string | undefined;
    granted?: (job: {
        request: Partial<JobRequest>;
        hasLauncher: boolean;
    }) => GrantedResources;
    gpuRequest?: RegExp;
    planTransfer?(settings: object, connectionFile: string): FileTransfer | undefined;
    avoidNodes?(nodes: readonly string[], header: readonly DirectiveSetting[]): string[];
    isOnlyForWorkers?(setting: DirectiveSetting): boolean;
    splitDirective?(directive: string): string[];
    rerunsJobs?: boolean;
    alwaysRerunsJobs?: boolean;
    requeue?: RequeueCommands;
    walltimeLimit?: {
        refusal: RegExp;
        lookUpSeconds(header: readonly DirectiveSetting[]): Promise<number | undefined>;
    };
    takesAnyJobName?: boolean;
    runsOnThisMachine?: boolean;
    overlayRequest?(stage: Partial<JobRequest>, job: Partial<JobRequest>): Partial<JobRequest>;
    preflight?(jobs: readonly {
        name: string;
        script: string;
    }[]): Promise<void>;
    outcomeInLog?(log: string): JobOutcome | undefined;
    checkLimits?(script: string, submitArgs: readonly string[]): Promise<LimitsReport>;
}
type OptionTable = Record<string, OptionRow>;
interface OptionRow {
    schema: v.GenericSchema;
    appliesTo: readonly OptionScope[];
    requestField?: keyof JobRequest;
    systemSetting?: string;
    displaces?: readonly string[];
    masterInherits?: true | ((value: string) => string | undefined);
    flag?: OptionFlag;
    dask?: Record<string, DaskReader>;
}
interface OptionFlag {
    kind: "text" | "count" | "list" | "counters" | "switch";
    value?: string;
    help: string;
    name?: string;
}
interface GrantedResources {
    cores: string;
    memoryMiB?: string;
    gpus?: string;
}
interface FileTransfer {
    files: string[];
    connectionFile: ShellWord;
}
interface RequeueCommands {
    count: string;
    command: string;
    isPreempted: string;
}
interface LimitsReport {
    target: string;
    queues: string[];
    problems: LimitProblem[];
}
interface LimitProblem {
    message: string;
    cause: keyof JobRequest | "directive";
    fits: string[];
}
interface SubmitterSettings {
    jobName?: string;
    stuckJobs?: StuckJobs;
    jobExtraDirectives?: readonly string[];
    jobDirectivesSkip?: readonly string[];
    [option: string]: unknown;
}
interface MasterOptions extends QueueOptions, ScriptOptions, TagOptions, EpilogueOptions, SystemJobOptions, Pick<WorkerOptions, "memory" | "gpus" | "nodePath" | "logDirectory"> {
    script?: string | URL;
    args?: readonly string[];
    cores?: number;
    walltime?: string;
    nodeOptions?: string | readonly string[];
    requeue?: boolean;
    maxRequeues?: number;
}
type SystemJobOptions = HTCondorJobOptions & LsfJobOptions & PbsJobOptions & SgeJobOptions;
interface HTCondorJobOptions {
    disk?: string;
}
interface LsfJobOptions {
    project?: string;
    resourceSpec?: string;
}
interface PbsJobOptions {
    resourceSpec?: string;
}
interface SgeJobOptions {
    parallelEnvironment?: string;
    project?: string;
    resourceSpec?: string;
}
interface MasterScript {
    script: JobScript;
    program: MasterProgram;
    logDirectory: string;
    jobTag?: JobTag;
}
interface JobScript {
    text: string;
    header: DirectiveSetting[];
    logPath(id: string): string | undefined;
}
interface MasterProgram {
    path: string;
    nodeFlags: string[];
    runsThisNode: boolean;
}
interface MasterJob {
    id: string;
    scriptPath: string;
    logPath?: string;
}
interface TaggedMasterJob extends MasterJob {
    tag: string;
    name?: string;
}
interface ScaleOptions {
    jobs?: number;
    cores?: number;
    memory?: string;
}
interface AdaptOptions {
    minimumJobs?: number;
    maximumJobs?: number;
    idleTimeout?: string;
}
interface Pool {
    readonly name: string;
    jobScript(): string;
    scale(options: ScaleOptions): Promise<void>;
    adapt(options?: AdaptOptions): Promise<void>;
}
interface DashboardOptions {
    port?: number;
}
declare class AllocationCluster extends Cluster<never> {
    constructor(options?: AllocationClusterOptions);
    masterScript(options?: MasterOptions): string;
    submitMaster(options?: MasterOptions): Promise<MasterJob>;
}
interface AllocationClusterOptions extends Omit<WorkerOptions, "walltime" | "maxPendingJobs">, ClusterWideOptions, NetworkOptions {
    srunArgs?: string | readonly string[];
}
declare function ensureScheduler(options?: EnsureSchedulerOptions): Promise<string>;
interface EnsureSchedulerOptions {
    project?: string | URL;
    idleTimeout?: string;
    cluster?: SharedClusterOptions;
}
interface SharedClusterOptions extends HTCondorClusterOptions, Pick<PBSClusterOptions, "variant" | "resourceSpec">, Pick<SGEClusterOptions, "parallelEnvironment" | "project">, Pick<AllocationClusterOptions, "srunArgs"> {
    system?: SystemName | "allocation" | "local";
    config?: string;
    jobs?: number;
    adapt?: AdaptOptions | boolean;
}
interface HTCondorClusterOptions extends Omit<BatchClusterOptions, "jobExtraDirectives">, HTCondorJobOptions, HTCondorTransferOptions {
    jobExtraDirectives?: readonly string[] | Readonly<Record<string, string | number | boolean>>;
}
interface HTCondorTransferOptions {
    fileTransfer?: boolean;
    transferFiles?: readonly string[];
}
interface PBSClusterOptions extends BatchClusterOptions, PbsJobOptions, PbsVariantOptions {
}
interface PbsVariantOptions {
    variant?: "pbs" | "torque" | "moab";
}
type SGEClusterOptions = BatchClusterOptions & SgeJobOptions;
type SystemName = "slurm" | "htcondor" | "lsf" | "sge" | "pbs" | "torque" | "moab";
declare class LocalCluster extends Cluster<WorkerOptions> {
    constructor(options?: LocalClusterOptions);
}
interface LocalClusterOptions extends WorkerOptions, ClusterWideOptions {
}
declare function isMasterJob(): boolean;
declare class SLURMCluster extends BatchCluster {
    constructor(options?: SLURMClusterOptions);
    static fromScript(path: string, overrides?: SLURMClusterOptions): SLURMCluster;
    static fromConfig(path?: string, overrides?: SLURMClusterOptions & ConfigOverrides): SLURMCluster;
}
declare class BatchCluster<Own extends object = object> extends Cluster<BatchPoolOptions & Partial<Own>> {
    protected constructor(description: SystemDescription, options: object);
    masterScript(options?: MasterOptions): string;
    submitMaster(options?: MasterOptions): Promise<MasterJob>;
}
type SLURMClusterOptions = BatchClusterOptions;
interface ConfigOverrides {
    configName?: string;
}
declare class CustomCluster extends BatchCluster {
    constructor(createSystem: (settings: SystemSettings) => BatchSystem, options?: BatchClusterOptions);
}
declare class HTCondorCluster extends BatchCluster<HTCondorJobOptions & HTCondorTransferOptions> {
    constructor(options?: HTCondorClusterOptions);
    static fromConfig(path?: string, overrides?: HTCondorClusterOptions & ConfigOverrides): HTCondorCluster;
}
declare class LSFCluster extends BatchCluster<LsfJobOptions> {
    constructor(options?: LSFClusterOptions);
    static fromConfig(path?: string, overrides?: LSFClusterOptions & ConfigOverrides): LSFCluster;
}
type LSFClusterOptions = BatchClusterOptions & LsfJobOptions;
declare class PBSCluster extends BatchCluster<PbsJobOptions> {
    constructor(options?: PBSClusterOptions);
    static fromConfig(path?: string, overrides?: PBSClusterOptions & ConfigOverrides): PBSCluster;
}
declare class SGECluster extends BatchCluster<SgeJobOptions> {
    constructor(options?: SGEClusterOptions);
    static fromConfig(path?: string, overrides?: SGEClusterOptions & ConfigOverrides): SGECluster;
}
declare function createBatchSystem(name: SystemName, settings?: SystemSettings): BatchSystem;
declare function openStage(directory: string): Promise<Stage>;
interface Stage {
    readonly name: string;
    readonly directory: string;
    status(): Promise<StageStatus>;
    results(): Promise<StageResults>;
    cancel(jobName?: string): Promise<void>;
}
interface StageStatus {
    status: Status;
    completedJobs: number;
    totalJobs: number;
    progress: number;
    jobs: StageJobStatus[];
}
type Status = "failed" | "cancelled" | "running" | "unknown" | "queued" | "completed";
interface StageJobStatus {
    name: string;
    id: string | null;
    status: Status;
    state: string;
    exitCode: number | null;
    signal: number | null;
    reason?: string;
    directory: string;
}
interface StageResults {
    success: boolean;
    status: Status;
    directory: string;
    artifacts: Record<string, Record<string, unknown>>;
    jobs: StageJobResult[];
}
interface StageJobResult extends StageJobStatus {
    stdout: string;
    stderr: string;
    outputs: Record<string, unknown>;
    outputErrors: {
        path: string;
        message: string;
    }[];
}
declare function runStage(name: string, jobs: readonly StageJob[], options?: StageOptions): Promise<StageResults>;
interface StageJob {
    name: string;
    command: string;
    request?: StageRequest;
    cwd?: string;
    outputDirectory?: string;
    outputs?: readonly StageOutput[];
}
interface StageRequest extends QueueOptions, RequestOverrides, SystemJobOptions {
    ntasks?: number;
    cores?: number;
    memory?: string;
    gpus?: number;
    gres?: string;
    walltime?: string;
    jobName?: string;
}
interface StageOutput {
    path: string;
    format?: "json" | "text";
}
interface StageOptions extends ScriptOptions, BatchCommandsOptions, StuckJobOptions, TagOptions {
    system?: SystemName | "local" | BatchSystem;
    request?: StageRequest;
    directory?: string;
    jobNamePrefix?: string;
    captureStdout?: boolean;
    captureStderr?: boolean;
    outputTimeout?: string;
    maxPendingJobs?: number;
    jobArray?: boolean;
}
declare function submitStage(name: string, jobs: readonly StageJob[], options?: StageOptions): Promise<Stage>;
type RequestChanges = {
    [Field in keyof Fields]?: Fields[Field] | null;
} & {
    other?: Record<string, OptionValue | null | undefined>;
    hetComponents?: RequestChanges[];
};
type Fields = Omit<ScriptRequest, "other" | "hetComponents">;
interface ScriptRequest {
    jobName?: string;
    account?: string;
    partitions?: string[];
    qos?: string;
    constraint?: string;
    reservation?: string;
    nodes?: number;
    maxNodes?: number;
    ntasks?: number;
    ntasksPerNode?: number;
    cpusPerTask?: number;
    cpusPerGpu?: number;
    memoryBytes?: number;
    memoryPerCpuBytes?: number;
    memoryPerGpuBytes?: number;
    timeSeconds?: number;
    gres?: string;
    gpus?: number | string;
    gpusPerNode?: number | string;
    gpusPerTask?: number | string;
    array?: string;
    dependency?: string;
    nodelist?: string;
    exclude?: string;
    exclusive?: true | string;
    requeue?: boolean;
    chdir?: string;
    output?: string;
    error?: string;
    comment?: string;
    mailUser?: string;
    mailType?: string[];
    other?: Record<string, OptionValue>;
    hetComponents?: ScriptRequest[];
}
type OptionValue = string | true;
declare function checkRequest(request: ScriptRequest, partitions?: readonly PartitionLimits[]): Promise<RequestProblem[]>;
type PartitionLimits = Pick<Partition, "name"> & {
    [Field in keyof Partition]?: Partition[Field] | null;
};
interface Partition {
    cluster: string;
    name: string;
    isDefault: boolean;
    state: string;
    nodes: number;
    cpusPerNode: number;
    memoryBytes: number;
    gpusPerNode: number;
    timeLimitSeconds: number | null;
    minNodesPerJob: number;
    maxNodesPerJob: number | null;
    nodeTypes: NodeType[];
}
interface NodeType {
    nodes: number;
    cpus: number;
    memoryBytes: number;
    gpus: {
        type: string | null;
        total: number;
    }[];
}
interface RequestProblem {
    kind: "exclusive" | "option" | Excess["kind"];
    message: string;
    partition?: string;
    fits: string[];
}
interface Excess {
    kind: "partition" | "nodes" | "cpus" | "memory" | "gpus" | "time" | "combination";
    asked: string;
    offered: string;
}
interface ScriptWarning {
    line: number;
    message: string;
    isFatal?: true;
}
declare function expandHostlist(hostlist: string): string[];
type NodeState = "drained" | "unknown" | "error" | "idle" | "mixed" | "allocated" | "draining" | "down" | "future";
declare function availableNodes(options?: ListNodesOptions): Promise<AvailableNodes>;
interface ListNodesOptions {
    states?: readonly string[];
    clusters?: readonly string[];
}
type AvailableNodes = Record<string, Record<string, SlurmNode[]>>;
interface SlurmNode {
    cluster: string;
    hostname: string;
    partitions: string[];
    state: NodeState;
    flags: string[];
    rawState: string;
    cpus: {
        allocated: number;
        idle: number;
        total: number;
    };
    memoryBytes: number;
    idleMemoryBytes: number;
    gpus: {
        type: string | null;
        total: number;
        idle: number;
    }[];
}
declare function listNodes(options?: ListNodesOptions): Promise<SlurmNode[]>;
declare function parseJobScript(text: string): ParsedJobScript;
interface ParsedJobScript {
    request: ScriptRequest;
    warnings: ScriptWarning[];
}
declare function listPartitions(options?: {
    clusters?: readonly string[];
}): Promise<Partition[]>;
interface JobStats {
    id: string;
    name: string;
    state: string;
    rawState: string;
    isFinished: boolean;
    exitCode: number | null;
    signal: number | null;
    elapsedSeconds: number | null;
    queuedSeconds: number | null;
    timeLimitSeconds: number | null;
    maxRssBytes: number | null;
    memoryBytes: number | null;
    cpus: number | null;
    cpuSeconds: number | null;
    cpuEfficiency: number | null;
    memoryEfficiency: number | null;
    nodes: string[];
    partition: string;
    failedSteps: {
        id: string;
        state: string;
        exitCode: number | null;
        signal: number | null;
    }[];
    unknown: Record<string, string>;
    parts?: JobStats[];
}
declare function readJobScript(fileOrDirectory: string): Promise<JobScriptFile>;
interface JobScriptFile extends ParsedJobScript {
    path: string;
}
declare function updateJobScriptFile(fileOrDirectory: string, changes: RequestChanges): Promise<JobScriptFile>;
declare function jobStats(idOrDirectory: string | number, options?: JobStatsOptions): Promise<JobStats>;
interface JobStatsOptions {
    useCache?: boolean;
    cluster?: string;
}
declare function formatDirectives(request: ScriptRequest): string[];
declare function updateJobScript(text: string, changes: RequestChanges): string;
export declare namespace main {
    export { BatchpoolError, ErrorCode, Client, connect, ExecOptions, MapOptions, MessageSender, PerItemMapOptions, PerItemStreamOptions, StreamOptions, TaskOptions, Future, SettledItem, Shared, TaskInfo, CommandResult, moduleTask, BatchClusterOptions, BatchPoolOptions, Cluster, AllocationCluster, AllocationClusterOptions, ensureScheduler, EnsureSchedulerOptions, SharedClusterOptions, ClusterEvents, LocalCluster, LocalClusterOptions, isMasterJob, MasterJob, MasterOptions, AdaptOptions, Pool, ScaleOptions, SLURMCluster, SLURMClusterOptions, WorkerResources, JobView, LeaveReason, WorkerView, CustomCluster, HTCondorCluster, HTCondorClusterOptions, LSFCluster, LSFClusterOptions, PBSCluster, PBSClusterOptions, SGECluster, SGEClusterOptions, BatchSystem, DirectiveSetting, JobCancelOptions, JobOutcome, JobPhase, JobRecordOptions, JobRequest, JobSelection, JobStatus, JobSubmission, LogPath, ScriptSyntax, ShellWord, SubmitResult, SystemSettings, SystemSpec, createBatchSystem, DashboardOptions, openStage, runStage, submitStage, Stage, StageJob, StageJobResult, StageJobStatus, StageOptions, StageOutput, StageRequest, StageResults, StageStatus };
}
export declare namespace slurm {
    export { RequestChanges, checkRequest, RequestProblem, PartitionLimits, ScriptWarning, expandHostlist, NodeState, availableNodes, listNodes, AvailableNodes, ListNodesOptions, SlurmNode, parseJobScript, ParsedJobScript, listPartitions, NodeType, Partition, ScriptRequest, JobStats, readJobScript, updateJobScriptFile, JobScriptFile, jobStats, JobStatsOptions, formatDirectives, updateJobScript, BatchpoolError, ErrorCode };
}
export {};
