// `client.submit` and `client.exec`: single tasks, each with a future.
import type { CapturedFunction } from "../functions/capture/capture.js";
import { takeModuleSnapshot, type TakenSnapshot } from "../functions/capture/take-snapshot.js";
import { separate } from "../functions/template.js";
import type { GroupModules } from "../protocol/messages.js";
import { isSameValue, isStored, type Argument, type Value } from "../values/types.js";
import { ArgumentEncoder } from "./arguments.js";
import { ClassKeeper } from "./class-keeper.js";
import { FutureGroup } from "./future-group.js";
import { FutureState } from "./future.js";
import { isStep, taskSettingsOf, type ParsedTaskOptions } from "./options.js";
import { pipelineOf } from "./pipeline/of-session.js";
import { planCall, planCommand, type CommandCall } from "./pipeline/planning.js";
import type { ClientSession } from "./session.js";
import { cancelledError } from "./signal.js";
import type { Future } from "./types.js";

/** What a task runs: a function, or the program of that name. */
type Callee = CapturedFunction | { name: string; key: string; payload: null };

interface Call {
  callee: Callee;
  options: ParsedTaskOptions;
  args: unknown[];
}

/** The `args` of a command. */
type CommandArgs = [file: string, args: unknown[], options: CommandCall["options"]];

/** For a closure, `fn` is the template that it shares with others, and `bindings` holds its own variables. */
type EncodedCallee = { kind: "calls" | "commands"; fn: Value } | { kind: "closures"; fn: Value; bindings: Value };

/** The project's modules as they are at one call. */
interface CallModules {
  definition: GroupModules | undefined;
  /** Runners look for edits to the modules that a snapshot lacks only when a group is new to them. */
  hasGaps: boolean;
}

const NO_MODULES: CallModules = { definition: undefined, hasGaps: false };

/** How many groups are kept open for more calls of their function. */
const MAX_OPEN_GROUPS = 64;

/**
 * Calls with the same code and the same options, aside from `priority`, `name` and which `onMessage` they have,
 * join one group, and so can share batches.
 */
export class TaskSubmitter {
  readonly #session: ClientSession;
  /** By their code and settings. The least recently used comes first. */
  readonly #openGroups = new Map<string, FutureGroup>();
  /**
   * A loop mostly submits the same function again. Reusing its encoding and its group makes a tree of small futures
   * about 1.3 times as fast. That is safe because `captureFunction` gives the same object twice only for a function
   * that holds no state.
   */
  #last?: { callee: Callee; encoded: EncodedCallee; options: ParsedTaskOptions; group: FutureGroup };

  constructor(session: ClientSession) {
    this.#session = session;
  }

  /**
   * Never throws. An error from `describeCall` rejects the future, like any other failure, and the task is then called
   * `fallbackName`.
   */
  submit(fallbackName: string, describeCall: () => Call): Future<unknown> {
    const state = new FutureState(fallbackName);
    try {
      this.#session.open();
      this.#send(state, describeCall());
    } catch (error) {
      state.reject(error);
    }
    return state.future;
  }

  #send(state: FutureState, call: Call): void {
    const { signal, name = call.callee.name, onMessage } = call.options;
    state.name = name;
    state.onMessage = onMessage;
    if (signal?.aborted) throw cancelledError(signal.reason);
    const { payload } = call.callee;
    if (call.options.keepClasses && payload) state.keeper = new ClassKeeper(this.#session, payload);
    const encoder = new ArgumentEncoder(this.#session, state.keeper);
    const encoded = call.callee === this.#last?.callee ? this.#last.encoded : encodeCallee(call.callee, encoder);
    const pendingArgs = encoder.encodeArguments(call.args);
    const taken = payload === null ? undefined : takeModuleSnapshot(payload, call.options);
    const modules = modulesOf(taken, encoder);
    if (isStep(call.options)) this.#startStep(state, call, taken, encoder);
    if (signal) state.cancelOnAbort(signal);
    void encoder.whenReady(undefined, () => {
      if (this.#session.closedBy) state.reject(this.#session.closedBy);
      if (state.isSettled) encoder.discard();
      else this.#addToGroup(state, call, encoded, modules, encoder.resolve(pendingArgs));
    });
  }

  #startStep(state: FutureState, call: Call, taken: TakenSnapshot | undefined, encoder: ArgumentEncoder): void {
    try {
      const pipeline = pipelineOf(this.#session);
      const { callee, args, options } = call;
      const { name, payload } = callee;
      const plan = payload
        ? planCall(pipeline, { name, payload, snapshot: taken?.ofFunction, args, keeper: state.keeper }, options)
        : planCommand(pipeline, commandOf(args as CommandArgs), options);
      plan.onDependedOn = () => state.markHandled();
      state.step = pipeline.add(plan);
    } catch (error) {
      encoder.discard();
      throw error;
    }
  }

  #addToGroup(
    state: FutureState,
    { callee, options }: Call,
    encoded: EncodedCallee,
    modules: CallModules,
    args: Argument[],
  ): void {
    const group = this.#groupFor(callee, encoded, modules, options);
    if (encoded.kind === "closures") group.addClosure(state, encoded.bindings, args, options);
    else group.add(state, args, options);
  }

  #groupFor(callee: Callee, encoded: EncodedCallee, modules: CallModules, options: ParsedTaskOptions): FutureGroup {
    const last = this.#last;
    if (callee === last?.callee && options === last.options && hasModules(last.group, modules)) return last.group;

    const settings = taskSettingsOf(options);
    const identity = JSON.stringify([callee.key, settings, options.progress]);
    let group = this.#openGroups.get(identity);
    this.#openGroups.delete(identity);
    if (group === undefined || !isSameValue(group.definition.fn, encoded.fn) || !hasModules(group, modules)) {
      group?.close();
      const definition = {
        kind: encoded.kind,
        name: callee.name,
        key: callee.key,
        fn: encoded.fn,
        args: [],
        settings,
        modules: modules.definition,
      };
      group = new FutureGroup(this.#session, definition, { progress: options.progress });
    }

    // Each call stores a large function in a file of its own, so no later call can join this group.
    if (isStored(encoded.fn)) queueMicrotask(() => group.close());
    else this.#keepOpen(identity, group);
    // A file is deleted when its task has settled, so an encoding that names one cannot be used again.
    const namesFile = isStored(encoded.fn) || (encoded.kind === "closures" && isStored(encoded.bindings));
    this.#last = namesFile ? undefined : { callee, encoded, options, group };
    return group;
  }

  #keepOpen(identity: string, group: FutureGroup): void {
    this.#openGroups.set(identity, group);
    for (const [oldestIdentity, oldest] of this.#openGroups) {
      if (this.#openGroups.size <= MAX_OPEN_GROUPS) break;
      this.#openGroups.delete(oldestIdentity);
      oldest.close();
    }
  }
}

function commandOf([file, args, options]: CommandArgs): CommandCall {
  return { line: [file, ...args], options };
}

function modulesOf(taken: TakenSnapshot | undefined, encoder: ArgumentEncoder): CallModules {
  if (taken === undefined) return NO_MODULES;
  return { definition: encoder.encodeModules(taken), hasGaps: taken.snapshot.gaps.length > 0 };
}

function hasModules(group: FutureGroup, { definition, hasGaps }: CallModules): boolean {
  const { modules } = group.definition;
  return (
    modules?.snapshot.shared === definition?.snapshot.shared &&
    (!hasGaps || modules?.submittedAt === definition?.submittedAt)
  );
}

function encodeCallee({ name, payload }: Callee, encoder: ArgumentEncoder): EncodedCallee {
  if (payload === null) return { kind: "commands", fn: null };
  const closure = separate(payload);
  if (!closure) return { kind: "calls", fn: encoder.encodeValue(payload, name) };
  const [template, bindings] = closure;
  return { kind: "closures", fn: encoder.encodeValue(template, name), bindings: encoder.encodeValue(bindings, name) };
}
