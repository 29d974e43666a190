// A worker thread cannot own a ZeroMQ socket. If the thread ends while a receive is pending, or is terminated during any
// call into zeromq, the addon throws a C++ exception that nothing catches, and the whole process aborts. So in a worker
// thread each socket lives in a child process (scheduler/socket.main.ts), which closes it however the thread ends.
import { fork, type ChildProcess } from "node:child_process";
import { isMainThread } from "node:worker_threads";
import { BatchpoolError, messageOf } from "../common/errors.js";
import { programPath } from "../common/package.js";

export const MAY_OWN_SOCKETS = isMainThread;

export type ToSocketProcess =
  | { type: "open"; kind: "dealer" | "router"; settings: unknown }
  /** Calls a method of the socket. Only a call with a number is answered. */
  | { type: "call"; method: string; args: unknown[]; call?: number }
  | { type: "close" };

export type FromSocketProcess =
  | { type: "answer"; call: number; result?: unknown; problem?: string }
  /** What a router has for its listener. Without frames, the peer is gone. */
  | { type: "peer"; route: Buffer; frames?: Buffer[] };

type PeerListener = (route: Buffer, frames: Buffer[] | undefined) => void;

/** The thread's end. Like a socket, it keeps the thread alive only while an answer is awaited. */
export class SocketProcess {
  readonly #child: ChildProcess;
  readonly #ended: Promise<void>;
  readonly #calls = new Map<number, { resolve(result: unknown): void; reject(error: Error): void }>();
  #lastCall = 0;
  #endedBy: Error | undefined;
  #isClosing = false;

  constructor(kind: "dealer" | "router", settings: unknown, onPeer?: PeerListener) {
    this.#child = fork(programPath("socket.js"), [], {
      // In its own process group, so that Ctrl-C is the driver's to handle.
      detached: true,
      env: { ...process.env, NODE_OPTIONS: "" },
      execArgv: [],
      serialization: "advanced",
      stdio: ["ignore", "ignore", "inherit", "ipc"],
    });
    this.#child.on("message", (message: FromSocketProcess) => {
      if (message.type === "peer") onPeer?.(message.route, message.frames);
      else this.#onAnswer(message);
    });
    this.#ended = new Promise<string>((resolve) => {
      this.#child.on("error", (error) => resolve(`could not be started: ${messageOf(error)}`));
      this.#child.on("exit", (code, signal) => resolve(`has ended with ${signal ?? `status ${code}`}`));
    }).then((how) => this.#onEnd(how));
    this.#send({ type: "open", kind, settings });
    this.#updateReference();
  }

  tell(method: string, ...args: unknown[]): void {
    this.#send({ type: "call", method, args });
  }

  /** Rejects with `CONNECTION_FAILED` if the method throws, or if the process ends first. */
  ask<Result>(method: string, ...args: unknown[]): Promise<Result> {
    return new Promise((resolve, reject) => {
      if (this.#endedBy) throw this.#endedBy;
      this.#lastCall++;
      this.#calls.set(this.#lastCall, { resolve, reject });
      this.#send({ type: "call", method, args, call: this.#lastCall });
      this.#updateReference();
    });
  }

  /** Resolves when the process has ended, which it does after sending what it was given. */
  close(): Promise<void> {
    this.#send({ type: "close" });
    this.#isClosing = true;
    this.#updateReference();
    return this.#ended;
  }

  #send(message: ToSocketProcess): void {
    // A send fails only if the process has gone, and its `exit` event says so.
    if (this.#child.connected && !this.#isClosing) this.#child.send(message, () => {});
  }

  #onAnswer({ call, result, problem }: Extract<FromSocketProcess, { type: "answer" }>): void {
    const waiter = this.#calls.get(call);
    this.#calls.delete(call);
    this.#updateReference();
    if (problem === undefined) waiter?.resolve(result);
    else waiter?.reject(new BatchpoolError("CONNECTION_FAILED", problem));
  }

  #onEnd(how: string): void {
    this.#endedBy = new BatchpoolError("CONNECTION_FAILED", `The process that holds this thread's socket ${how}.`);
    for (const waiter of this.#calls.values()) waiter.reject(this.#endedBy);
    this.#calls.clear();
  }

  #updateReference(): void {
    const isAwaited = this.#calls.size > 0 || this.#isClosing;
    for (const handle of [this.#child, this.#child.channel]) {
      if (isAwaited) handle?.ref();
      else handle?.unref();
    }
  }
}
