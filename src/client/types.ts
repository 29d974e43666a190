// The types of `Client`'s methods. They let a future or a scattered value stand in for the value that a task gets.

declare const SHARED_VALUE: unique symbol;

/** The result of one task. As an argument of another task, it is a dependency. */
export interface Future<Result> extends Promise<Result> {
  /** Stops the task, also while it runs, and rejects with `CANCELLED`. Does nothing once it has settled. */
  cancel(): void;
  /** What has become of the task so far. It never rejects, and also works after the client has closed. */
  info(): Promise<TaskInfo>;
}

/** The fields from `host` on describe the task's present or last attempt, and are undefined until it has had one. */
export interface TaskInfo {
  name: string;
  state: "waiting" | "running" | "done" | "cached" | "failed" | "cancelled";
  /** How many times it has been started. */
  attempts: number;
  host?: string;
  /** Undefined on a worker that was started by hand. */
  jobId?: string;
  /** In milliseconds, like `Date.now()`. */
  startedAt?: number;
  endedAt?: number;
  /** The most that its runner and the programs that it started were seen to use. */
  peakMemoryBytes?: number;
}

/** What `streamSettled` yields for one item. */
export type SettledItem<Item, Result> = { index: number; item: Item } & PromiseSettledResult<Result>;

/** An argument that each worker receives once. */
export interface Shared<Value> {
  readonly [SHARED_VALUE]: Value;
  /** Frees it, once the tasks that were given it have settled. */
  release(): void;
}

type Reference<Value> = Future<Value> | Shared<Value>;

/** What may be passed for a parameter of type `Value`. */
export type Input<Value> =
  | Value
  | Reference<Value>
  | (Value extends readonly unknown[] ? { [Key in keyof Value]: Value[Key] | Reference<Value[Key]> } : never);

export type Inputs<Args extends readonly unknown[]> = { [Key in keyof Args]: Input<Args[Key]> };

type Dereferenced<Passed> =
  Passed extends Future<infer Value> ? Value : Passed extends Shared<infer Value> ? Value : Passed;

/** What a task gets when it is passed a `Passed`. */
export type Delivered<Passed> = Passed extends readonly unknown[]
  ? { [Key in keyof Passed]: Dereferenced<Passed[Key]> }
  : Dereferenced<Passed>;

export type AllDelivered<Passed extends readonly unknown[]> = {
  -readonly [Key in keyof Passed]: Delivered<Passed[Key]>;
};

export type TaskFunction = (...args: never[]) => unknown;

export type ItemSource<Item> = Iterable<Item> | AsyncIterable<Item>;

/** A list of arguments. The `[]` makes TypeScript infer a tuple rather than an array. */
// eslint-disable-next-line @typescript-eslint/no-redundant-type-constituents
export type ArgumentTuple = readonly unknown[] | [];

/** A function that takes what is delivered for an `Item` and `Args`. */
export type ItemFunction<Item, Args extends ArgumentTuple, Result> = (
  item: Delivered<Item>,
  ...args: NoInfer<AllDelivered<Args>>
) => Result;

/** The last parameter of a map. If the function takes more than the item, the options and their `args` are required. */
export type OptionsFor<Args extends unknown[], Options> = [] extends Args
  ? [options?: Options]
  : [options: Options & { args: unknown }];
