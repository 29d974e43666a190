import { messageOf } from "../common/errors.js";
import { notify, notifyOnce } from "../common/notify.js";
import { VERSION } from "../common/package.js";
import { Waiters } from "../common/waiters.js";
import { versionMismatch } from "../protocol/connection-file.js";
import type { ChunkRequest } from "../protocol/chunk-messages.js";
import type { Admission, Answer } from "../protocol/messages.js";
import type { Usage } from "../protocol/usage.js";
import type { DirectoryStore } from "../values/store.js";
import type { Message } from "../protocol/encoding.js";
import { sendAsFrames } from "../protocol/wire.js";
import { serveChunk } from "./chunks.js";
import type { Scheduler } from "./core/scheduler.js";
import { ProtocolError } from "./core/state.js";
import { openRouter, routeKey, type RouterListener, type RouterSocket, type Route } from "./router-socket.js";
import { checkFromClient, checkFromWorker, checkHello, readFrames } from "./check-message.js";

export interface PeersHost {
  /** For the `welcome`. */
  readonly runStartedAt: number | undefined;
  readonly store: DirectoryStore;
  nextPeerId(): number;
  /** Gives the core an event. Throws the core's `ProtocolError`, and handles any other. */
  tellCore(event: (core: Scheduler, now: number) => void): void;
  onRefused(refusal: { jobId?: string; message: string }): void;
  onUsage(workerId: string, usage: Usage): void;
  answer(question: string): unknown;
  onGone(): void;
  deleteFile(file: string): void;
}

interface Peer {
  id: number;
  route: Route;
  role: "client" | "worker";
}

/** The workers and clients on the socket: admits them, and passes on what they send once it is well-formed. */
export class Peers implements RouterListener {
  readonly socket: RouterSocket;
  private readonly byRoute = new Map<number | string, Peer>();
  private readonly byId = new Map<number, Peer>();
  private readonly waiters = new Waiters();

  constructor(
    private readonly host: PeersHost,
    heartbeatTimeoutMs: number,
  ) {
    this.socket = openRouter(heartbeatTimeoutMs, this);
  }

  send(id: number, messages: readonly Message[]): void {
    const peer = this.byId.get(id);
    if (peer !== undefined) this.sendTo(peer.route, messages);
  }

  has(id: number): boolean {
    return this.byId.has(id);
  }

  sendToAll(messagesFor: (role: Peer["role"]) => Message[]): void {
    for (const { route, role } of this.byId.values()) this.sendTo(route, messagesFor(role));
  }

  /** Resolves when every peer has hung up, and so has read all that was sent to it, or after `limitMs`. */
  whenEmpty(limitMs: number): Promise<void> {
    return this.waiters.atMost(limitMs, () => this.byId.size === 0);
  }

  onFrames(route: Route, frames: Buffer[]): void {
    const key = routeKey(route);
    try {
      for (const message of readFrames(frames)) {
        const peer = this.byRoute.get(key);
        if (peer !== undefined) this.onMessage(peer, message);
        else if (!this.admit(route, message)) break;
      }
    } catch (error) {
      if (!(error instanceof ProtocolError)) throw error;
      this.drop(route, `it sent ${error.message}`);
    }
  }

  onGone(route: Route): void {
    const peer = this.byRoute.get(routeKey(route));
    if (peer === undefined) return;
    this.byRoute.delete(routeKey(route));
    this.byId.delete(peer.id);
    this.host.tellCore((core, now) => core.onDisconnected(peer.id, now));
    this.host.onGone();
    this.waiters.review();
  }

  private drop(route: Route, reason: string): void {
    const role = this.byRoute.get(routeKey(route))?.role;
    if (role !== undefined) notify(`Dropped a ${role}: ${reason}.`);
    this.tell(route, { type: "dropped", reason });
    this.onGone(route);
  }

  private admit(route: Route, message: unknown): boolean {
    // The version is checked before the schema, because another version may have another schema.
    const { version, jobId } = (message ?? {}) as { version?: unknown; jobId?: unknown };
    if (typeof version === "string" && version !== VERSION) {
      const reason = versionMismatch(VERSION, version);
      this.tell(route, { type: "refused", reason });
      this.host.onRefused({ jobId: typeof jobId === "string" ? jobId : undefined, message: reason });
      return false;
    }
    const hello = checkHello(message);
    if (hello.type === "question") {
      void this.onQuestion(route, hello.question);
      return false;
    }
    const peer: Peer = { id: this.host.nextPeerId(), route, role: hello.type };
    this.byRoute.set(routeKey(route), peer);
    this.byId.set(peer.id, peer);
    this.tell(route, { type: "welcome", peer: peer.id, runStartedAt: this.host.runStartedAt });
    if (hello.type === "worker" && hello.warning) notifyOnce(hello.warning, hello.warning);
    if (hello.type === "client") this.host.tellCore((core) => core.onClientJoined(peer.id, hello));
    else this.host.tellCore((core, now) => core.onWorkerJoined(peer.id, hello, now));
    return true;
  }

  private async onQuestion(route: Route, question: string): Promise<void> {
    this.tell(route, { type: "welcome", peer: 0 });
    try {
      this.tell(route, { type: "answer", data: await this.host.answer(question) });
    } catch (error) {
      this.tell(route, { type: "answer", problem: messageOf(error) });
    }
  }

  private tell(route: Route, message: Admission | Answer): void {
    this.sendTo(route, [message]);
  }

  private sendTo(route: Route, messages: readonly Message[]): void {
    sendAsFrames(messages, (frames) => this.socket.send(route, frames));
  }

  private onMessage(peer: Peer, input: unknown): void {
    if (peer.role === "client") {
      const message = checkFromClient(input);
      if ("offset" in message) void this.onChunk(peer, message);
      else this.host.tellCore((core) => core.onClientMessage(peer.id, message));
    } else {
      const message = checkFromWorker(input);
      if (message.type === "failed") notify(message.problem);
      if ("offset" in message) void this.onChunk(peer, message);
      else if (message.type === "usage") this.host.onUsage(String(peer.id), message.usage);
      else this.host.tellCore((core, now) => core.onWorkerMessage(peer.id, message, now));
    }
  }

  private async onChunk(peer: Peer, request: ChunkRequest): Promise<void> {
    const reply = await serveChunk(this.host.store, request);
    if (request.type === "write" && reply.problem !== undefined) this.host.deleteFile(request.file);
    this.send(peer.id, [reply]);
  }
}
