import { EventEmitter } from "eventemitter3";
import * as v from "valibot";
declare class BatchpoolError extends Error {
    readonly code: ErrorCode;
    [detail: string]: unknown;
    constructor(code: ErrorCode, message: string, { cause, details }?: BatchpoolErrorOptions);
}
type ErrorCode = "CANCELLED" | "CHECKPOINT_DAMAGED" | "CHECKPOINT_IN_USE" | "CHECKPOINT_MISMATCH" | "CLOSED" | "COMMAND_FAILED" | "CONNECTION_FAILED" | "INVALID_OPTION" | "INVALID_SCRIPT" | "JOB_FAILED" | "NO_ACCOUNTING" | "NOT_FOUND" | "NOT_SERIALIZABLE" | "SCHEDULER_MISMATCH" | "STORAGE_FAILED" | "SUBMIT_FAILED" | "TASK_CRASHED" | "TIMEOUT" | "TOO_LARGE" | "UNSATISFIABLE" | "VERSION_MISMATCH";
interface BatchpoolErrorOptions {
    cause?: unknown;
    details?: Record<string, unknown>;
}
declare class Client {
    constructor(cluster: ChannelSource, options?: TaskOptions);
    with(options: TaskOptions): Client;
    submit<Args extends unknown[], Result>(fn: (...args: AllDelivered<Args>) => Result, ...args: Args): Future<Awaited<Result>>;
    submit<Args extends unknown[], Result>(fn: (...args: Args) => Result, ...args: Inputs<Args>): Future<Awaited<Result>>;
    map<Item, Result, Args extends Given = [
    ]>(fn: Takes<Item, Args, Result>, items: Iterable<Item>, options?: MapOptions<Args>): Promise<Awaited<Result>[]>;
    map<Item, Result, Args extends unknown[]>(fn: (item: Item, ...args: Args) => Result, items: Iterable<Input<NoInfer<Item>>>, ...options: OptionsFor<Args, MapOptions<Inputs<Args>>>): Promise<Awaited<Result>[]>;
    mapSettled<Item, Result, Args extends Given = [
    ]>(fn: Takes<Item, Args, Result>, items: Iterable<Item>, options?: MapOptions<Args>): Promise<PromiseSettledResult<Awaited<Result>>[]>;
    mapSettled<Item, Result, Args extends unknown[]>(fn: (item: Item, ...args: Args) => Result, items: Iterable<Input<NoInfer<Item>>>, ...options: OptionsFor<Args, MapOptions<Inputs<Args>>>): Promise<PromiseSettledResult<Awaited<Result>>[]>;
    stream<Item, Result, Args extends Given = [
    ]>(fn: Takes<Item, Args, Result>, items: Source<Item>, options?: StreamOptions<Args>): AsyncIterableIterator<Awaited<Result>>;
    stream<Item, Result, Args extends unknown[]>(fn: (item: Item, ...args: Args) => Result, items: Source<Input<NoInfer<Item>>>, ...options: OptionsFor<Args, StreamOptions<Inputs<Args>>>): AsyncIterableIterator<Awaited<Result>>;
    exec(file: string, args?: readonly Input<string | number>[], options?: ExecOptions): Future<CommandResult>;
    scatter<Value>(value: Value): Shared<Value>;
    close(): Promise<void>;
    [Symbol.asyncDispose](): Promise<void>;
}
interface ChannelSource {
    [OPEN_CHANNEL](): Channel;
}
declare const OPEN_CHANNEL: unique symbol;
interface Channel {
    readonly store: ValueStore;
    start(listener: ChannelListener): void;
    send(messages: FromClient[]): void;
    close(): void;
}
interface ValueStore extends ValueWriter {
    read(stored: Stored): Promise<Uint8Array[]>;
    readSync?(stored: Stored): Uint8Array[];
    remove(file: string): void;
}
interface ValueWriter {
    write(parts: Uint8Array[]): Stored;
}
interface Stored {
    file: string;
    sizes: number[];
}
interface ChannelListener {
    readonly context: RunnerContext;
    readonly isWaiting: boolean;
    onMessage(message: ToClient): void;
    onClose(cause: Error): void;
}
interface RunnerContext {
    cwd: string;
    nodeFlags: string[];
}
type ToClient = Settled | Output | ({
    type: "status";
} & ClusterStatus) | {
    type: "closed";
    error: Value;
};
interface Settled {
    type: "settled";
    group: number;
    indices: number[];
    outcomes: Outcome[];
}
type Outcome = Value | Failure;
type Value = Inline | Stored;
type Inline = undefined | null | boolean | number | string | Uint8Array;
interface Failure {
    error: Value;
}
interface Output {
    type: "output";
    client: number;
    stream: "stdout" | "stderr";
    data: Uint8Array;
}
interface ClusterStatus {
    workers: number;
    slots: number;
    jobs: JobView[];
}
interface JobView {
    id: string;
    pool: string;
    state: string;
    reason?: string;
    expectedStartAt?: number;
    logPath?: string;
}
type FromClient = ({
    type: "define";
} & GroupDefinition) | {
    type: "submit";
    group: number;
    firstIndex: number;
    priority: number;
    items: Argument[];
} | {
    type: "cancel";
    group: number;
    index: number;
} | {
    type: "received";
    group: number;
    indices: number[];
} | {
    type: "finish";
    group: number;
} | {
    type: "share";
    shared: number;
    value: Value;
} | {
    type: "release";
    shared: number;
};
interface GroupDefinition {
    group: number;
    name: string;
    key: string;
    fn: Value;
    args: Argument[];
    isFutures: boolean;
    settings: TaskSettings;
}
type Argument = Outcome | SharedReference | Dependency | Argument[];
interface SharedReference {
    shared: number;
}
interface Dependency {
    group: number;
    index: number;
}
interface TaskSettings {
    need: Need;
    retries: number;
    timeoutMs?: number;
    durationMs?: number;
    forwardOutput: boolean;
}
interface Need {
    cores?: number;
    memoryBytes: number;
    gpus: number;
    resources: Record<string, number>;
}
interface TaskOptions {
    cores?: number;
    memory?: string;
    gpus?: number;
    resources?: Record<string, number>;
    retries?: number;
    timeout?: string;
    duration?: string;
    priority?: number;
    signal?: AbortSignal;
    forwardOutput?: boolean;
    progress?: boolean;
}
type AllDelivered<Passed extends readonly unknown[]> = {
    -readonly [Key in keyof Passed]: Delivered<Passed[Key]>;
};
type Delivered<Passed> = Passed extends readonly unknown[] ? {
    [Key in keyof Passed]: Element<Passed[Key]>;
} : Element<Passed>;
type Element<Passed> = Passed extends Future<infer Value> ? Value : Passed extends Shared<infer Value> ? Value : Passed;
interface Future<Result> extends Promise<Result> {
    cancel(): void;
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
type Given = readonly unknown[] | [
];
type Takes<Item, Args extends Given, Result> = (item: Delivered<Item>, ...args: NoInfer<AllDelivered<Args>>) => Result;
interface MapOptions<Args extends readonly unknown[] = readonly unknown[]> extends TaskOptions {
    args?: Args;
    checkpoint?: string | URL | {
        path: string | URL;
        reuse?: boolean;
    };
}
type OptionsFor<Args extends unknown[], Options> = [
] extends Args ? [
    options?: Options
] : [
    options: Options & {
        args: unknown;
    }
];
type Source<Item> = Iterable<Item> | AsyncIterable<Item>;
interface StreamOptions<Args extends readonly unknown[] = readonly unknown[]> extends MapOptions<Args> {
    ordered?: boolean;
    lookahead?: number;
}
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
}
declare function connect(connectionFile: string | URL, options?: TaskOptions): Promise<Client>;
declare function moduleTask<F extends (...args: never[]) => unknown = (...args: unknown[]) => unknown>(url: string | URL, exportName?: string): F;
interface BatchClusterOptions extends BatchPoolOptions, SharedOptions {
    interface?: string | readonly string[];
    host?: string;
    submitCommand?: string | readonly string[];
    submitArgs?: string | readonly string[];
    cancelCommand?: string | readonly string[];
    commandTimeout?: string;
    pollInterval?: string;
}
interface BatchPoolOptions extends WorkerOptions, QueueOptions, ScriptOptions {
    jobCpu?: number;
    jobMem?: string;
    launcher?: string;
    workerCommand?: string | readonly string[];
    jobArray?: boolean;
}
interface WorkerOptions {
    cores?: number;
    memory?: string;
    gpus?: number;
    resources?: Record<string, number>;
    processes?: number;
    walltime?: string;
    nodePath?: string;
    nodeOptions?: string | readonly string[];
    deathTimeout?: string;
    localDirectory?: string;
    logDirectory?: string;
    maxPendingJobs?: number;
}
interface QueueOptions {
    queue?: string;
    partition?: string;
    account?: string;
    qos?: string;
    constraint?: string;
    jobName?: string;
    nodes?: number;
}
interface ScriptOptions extends HeaderOptions {
    shebang?: string;
    jobScriptPrologue?: readonly string[];
    jobScriptEpilogue?: readonly string[];
}
interface HeaderOptions {
    jobExtraDirectives?: readonly string[];
    jobDirectivesSkip?: readonly string[];
}
interface SharedOptions {
    directory?: string;
    heartbeatTimeout?: string;
    port?: number | string | readonly [
        number,
        number
    ];
}
declare abstract class Cluster<PoolOptions extends object = object> extends EventEmitter<ClusterEvents> {
    readonly connectionFile: string;
    protected constructor(parts: ClusterParts);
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
type LeaveReason = "drained" | "walltime" | "signal" | "lost";
interface ClusterParts {
    directory: string;
    tagPrefix: string;
    heartbeatTimeoutMs: number;
    ports?: [
        number,
        number
    ];
    network(): Network;
    backend(host: BackendHost): Backend;
    defaultJobs?: number;
    successorMs?: number;
}
interface Network {
    bind: string;
    advertise: string[];
}
interface BackendHost {
    readonly directory: string;
    readonly connectionFile: string;
    readonly tagPrefix: string;
    jobIds(): string[];
    onAnswer(answer: QueueAnswer): void;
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
    arrayIndex?: number;
    phase: JobPhase;
    state: string;
    reason?: string;
    stuck?: string;
    expectedStartAt?: number;
    startedAt?: number;
    endsAt?: number;
    outcome?: JobOutcome;
}
type JobPhase = "pending" | "running" | "ending" | "ended" | "unknown";
interface JobOutcome {
    result: "completed" | "failed" | "cancelled" | "timeout" | "out-of-memory" | "lost" | "unknown";
    state: string;
    exitCode?: number;
    signal?: number;
    reason?: string;
}
interface GuardedQueue {
    system: SystemSpec;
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
interface Backend {
    readonly cancelsFirst?: boolean;
    definePool(name: string, options: object): PoolBackend;
    cancel(ids: readonly string[]): Promise<void>;
    adopt?(): Promise<void>;
    refine?(offer: PoolOffer): PoolOffer[];
    hurry(): void;
    close(ids: readonly string[], vacatedIds: readonly string[]): Promise<boolean>;
}
interface PoolBackend {
    readonly config: PoolConfig;
    readonly script: string;
    readonly maximumJobs: number;
    submit(tag: string, count: number): Promise<SubmitResult>;
    explain(id: string, status?: JobStatus): Promise<JobEnd>;
    logPath(id: string): string | undefined;
}
interface PoolConfig {
    name: string;
    worker: WorkerResources;
    nodes: number;
    walltimeMs: number;
    maxPendingJobs: number;
    jobArray: boolean;
    graceMs: number;
}
type SubmitResult = {
    status: "accepted";
    ids: string[];
} | {
    status: SubmitFailure;
    error: BatchpoolError;
};
type SubmitFailure = "refused" | "limited" | "uncertain";
interface JobEnd {
    outcome: JobOutcome;
    logPath?: string;
    logTail?: string;
}
interface PoolOffer {
    name: string;
    worker: WorkerResources;
    walltimeMs: number;
    failure?: Error;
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
    jobScript(): string;
    scale(options: ScaleOptions): Promise<void>;
    adapt(options?: AdaptOptions): Promise<void>;
    waitForWorkers(count?: number, options?: {
        timeout?: string;
    }): Promise<void>;
    addPool(name: string): Pool;
    masterScript(options?: MasterOptions): string;
    submitMaster(options?: MasterOptions): Promise<MasterJob>;
}
interface AllocationClusterOptions extends Omit<WorkerOptions, "walltime" | "maxPendingJobs">, SharedOptions, Pick<BatchClusterOptions, "interface" | "host"> {
    srunArgs?: string | readonly string[];
}
interface MasterOptions extends QueueOptions, ScriptOptions, Pick<WorkerOptions, "memory" | "gpus" | "nodePath" | "logDirectory"> {
    script?: string | URL;
    args?: readonly string[];
    cores?: number;
    walltime?: string;
    nodeOptions?: string | readonly string[];
    requeue?: boolean;
    maxRequeues?: number;
}
interface MasterJob {
    id: string;
    scriptPath: string;
    logPath?: string;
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
interface HTCondorClusterOptions extends Omit<BatchClusterOptions, "jobExtraDirectives">, OwnHtcondorClusterOptions {
    jobExtraDirectives?: readonly string[] | Readonly<Record<string, string | number | boolean>>;
}
interface OwnHtcondorClusterOptions {
    disk?: string;
    fileTransfer?: boolean;
    transferFiles?: readonly string[];
}
interface PBSClusterOptions extends BatchClusterOptions, OwnPbsClusterOptions {
    variant?: "pbs" | "torque" | "moab";
}
interface OwnPbsClusterOptions {
    resourceSpec?: string;
}
type SGEClusterOptions = BatchClusterOptions & OwnSgeClusterOptions;
interface OwnSgeClusterOptions {
    parallelEnvironment?: string;
    project?: string;
    resourceSpec?: string;
}
type SystemName = (typeof SYSTEM_NAMES)[number];
declare const SYSTEM_NAMES: readonly [
    "slurm",
    "sge",
    "htcondor",
    "pbs",
    "torque",
    "moab",
    "lsf"
];
declare class LocalCluster extends Cluster<WorkerOptions> {
    constructor(options?: LocalClusterOptions);
}
interface LocalClusterOptions extends WorkerOptions, SharedOptions {
}
declare function isMasterJob(): boolean;
declare class SLURMCluster extends BatchCluster {
    constructor(options?: SLURMClusterOptions);
    static fromScript(path: string, overrides?: SLURMClusterOptions): SLURMCluster;
    static fromConfig(path?: string, overrides?: SLURMClusterOptions & ConfigOverrides): SLURMCluster;
}
declare class BatchCluster<Own extends object = object> extends Cluster<BatchPoolOptions & Partial<Own>> {
    protected constructor(flavour: Flavour, options: BatchClusterOptions & Own);
    masterScript(options?: MasterOptions): string;
    submitMaster(options?: MasterOptions): Promise<MasterJob>;
}
interface Flavour {
    createSystem(systemSettings: SystemSettings, settings: Record<string, unknown>): BatchSystem;
    poolOptions?: v.ObjectEntries;
    clusterOptions?: v.ObjectEntries;
    request?(settings: Record<string, unknown>, connectionFile?: string): Partial<JobRequest>;
    connectionFileInJob?(settings: Record<string, unknown>, connectionFile: string): ShellWord;
    requeue?: {
        count: string;
        command: string;
        isPreempted: string;
    };
    longestWalltimeSeconds?(header: readonly DirectiveSetting[]): Promise<number | undefined>;
}
interface BatchSystem {
    readonly name: string;
    readonly syntax: ScriptSyntax;
    submit(submission: JobSubmission): Promise<SubmitResult>;
    query(selection: JobSelection): Promise<JobStatus[]>;
    outcomes(ids: readonly string[]): Promise<Map<string, JobOutcome>>;
    readonly recordsLagMs?: number;
    cancel(ids: readonly string[], options?: JobCancelOptions): Promise<void>;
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
interface JobRequest {
    jobName: string;
    nodes?: number;
    ntasks?: number;
    cores?: number;
    memoryBytes?: number;
    gpus?: number;
    gres?: string;
    queue?: string;
    account?: string;
    qos?: string;
    constraint?: string;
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
    arraySize?: number;
    cwd?: string;
}
interface JobSelection {
    ids?: readonly string[];
    tagPrefixes?: readonly string[];
}
interface JobCancelOptions {
    pendingOnly?: boolean;
}
type SLURMClusterOptions = BatchClusterOptions;
interface ConfigOverrides {
    configName?: string;
}
declare class CustomCluster extends BatchCluster {
    constructor(createSystem: (settings: SystemSettings) => BatchSystem, options?: BatchClusterOptions);
}
declare class HTCondorCluster extends BatchCluster<OwnHtcondorClusterOptions> {
    constructor(options?: HTCondorClusterOptions);
    static fromConfig(path?: string, overrides?: HTCondorClusterOptions & ConfigOverrides): HTCondorCluster;
}
declare class LSFCluster extends BatchCluster<OwnLsfClusterOptions> {
    constructor(options?: LSFClusterOptions);
    static fromConfig(path?: string, overrides?: LSFClusterOptions & ConfigOverrides): LSFCluster;
}
interface OwnLsfClusterOptions {
    project?: string;
    resourceSpec?: string;
}
type LSFClusterOptions = BatchClusterOptions & OwnLsfClusterOptions;
declare class PBSCluster extends BatchCluster<OwnPbsClusterOptions> {
    constructor(options?: PBSClusterOptions);
    static fromConfig(path?: string, overrides?: PBSClusterOptions & ConfigOverrides): PBSCluster;
}
declare class SGECluster extends BatchCluster<OwnSgeClusterOptions> {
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
type Status = "queued" | "running" | "completed" | "failed" | "cancelled" | "unknown";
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
interface StageRequest {
    nodes?: number;
    ntasks?: number;
    cores?: number;
    memory?: string;
    gpus?: number;
    gres?: string;
    queue?: string;
    partition?: string;
    account?: string;
    qos?: string;
    constraint?: string;
    walltime?: string;
    jobName?: string;
    jobCpu?: number;
    jobMem?: string;
    parallelEnvironment?: string;
    resourceSpec?: string;
    project?: string;
    disk?: string;
}
interface StageOutput {
    path: string;
    format?: "json" | "text";
}
interface StageOptions {
    system?: SystemName | "local" | BatchSystem;
    request?: StageRequest;
    directory?: string;
    jobNamePrefix?: string;
    shebang?: string;
    jobExtraDirectives?: readonly string[];
    jobDirectivesSkip?: readonly string[];
    jobScriptPrologue?: readonly string[];
    submitCommand?: string | readonly string[];
    submitArgs?: string | readonly string[];
    cancelCommand?: string | readonly string[];
    captureStdout?: boolean;
    captureStderr?: boolean;
    pollInterval?: string;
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
type NodeState = "idle" | "mixed" | "allocated" | "draining" | "drained" | "down" | "error" | "future" | "unknown";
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
    export { BatchpoolError, ErrorCode, Client, connect, ExecOptions, MapOptions, StreamOptions, TaskOptions, Future, Shared, CommandResult, moduleTask, BatchClusterOptions, BatchPoolOptions, Cluster, AllocationCluster, AllocationClusterOptions, ensureScheduler, EnsureSchedulerOptions, SharedClusterOptions, ClusterEvents, AdaptOptions, ScaleOptions, LocalCluster, LocalClusterOptions, isMasterJob, MasterJob, MasterOptions, Pool, SLURMCluster, SLURMClusterOptions, WorkerResources, JobView, LeaveReason, WorkerView, CustomCluster, HTCondorCluster, HTCondorClusterOptions, LSFCluster, LSFClusterOptions, PBSCluster, PBSClusterOptions, SGECluster, SGEClusterOptions, BatchSystem, DirectiveSetting, JobCancelOptions, JobOutcome, JobPhase, JobRequest, JobSelection, JobStatus, JobSubmission, LogPath, ScriptSyntax, ShellWord, SubmitResult, SystemSettings, SystemSpec, createBatchSystem, DashboardOptions, openStage, runStage, submitStage, Stage, StageJob, StageJobResult, StageJobStatus, StageOptions, StageOutput, StageRequest, StageResults, StageStatus };
}
export declare namespace slurm {
    export { RequestChanges, checkRequest, RequestProblem, PartitionLimits, ScriptWarning, expandHostlist, NodeState, availableNodes, listNodes, AvailableNodes, ListNodesOptions, SlurmNode, parseJobScript, ParsedJobScript, listPartitions, NodeType, Partition, ScriptRequest, JobStats, readJobScript, updateJobScriptFile, JobScriptFile, jobStats, JobStatsOptions, formatDirectives, updateJobScript, BatchpoolError, ErrorCode };
}
export {};
