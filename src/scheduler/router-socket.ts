import { timingSafeEqual } from "node:crypto";
import type { Reply, Router } from "zeromq";
import { BatchpoolError, codeOf, messageOf } from "../common/errors.js";
import type { Connection } from "../protocol/connection-file.js";
import type { Encoded } from "../protocol/encoding.js";
import { MAY_OWN_SOCKETS, SocketProcess } from "../protocol/socket-process.js";
import { loadZeroMq, socketOptions } from "../protocol/wire.js";

export type Keys = Pick<Connection, "serverKey" | "publicKey" | "secretKey">;

export interface RouterListener {
  onFrames(route: Route, frames: Buffer[]): void;
  onGone(route: Route): void;
}

/** ZeroMQ's name for one connection. */
export type Route = Buffer;

/** The same for equal routes. Those that ZeroMQ makes up have five bytes, and need no string. */
export function routeKey(route: Route): number | string {
  return route.length === 5 ? route.readUIntBE(0, 5) : route.toString("latin1");
}

const ZMQ_ROUTER_NOTIFY = 97;
const ZMQ_NOTIFY_DISCONNECT = 2;
const YIELD_AFTER_MS = 10;
/** Lets a peer's last messages be read before a failed send writes it off. */
const LAST_WORDS_MS = 200;

/** The scheduler's socket. It lets in only those who hold the one client key, and has no way to let in others. */
export interface RouterSocket {
  /** `ports` are the first and the last to try. Gives what a peer needs in order to connect. */
  bind(address: string, ports?: [number, number]): Promise<Keys & { port: number }>;
  /** Resolves once the socket is closed. */
  serve(): Promise<void>;
  send(route: Route, frames: Encoded[]): void;
  close(): void | Promise<void>;
}

export function openRouter(heartbeatTimeoutMs: number, listener: RouterListener): RouterSocket {
  if (MAY_OWN_SOCKETS) return new OwnRouter(heartbeatTimeoutMs, listener);
  const host = new SocketProcess("router", heartbeatTimeoutMs, (route, frames) => {
    if (frames === undefined) listener.onGone(route);
    else listener.onFrames(route, frames);
  });
  return {
    bind: (address, ports) => host.ask("bind", address, ports),
    serve: () => host.ask("serve"),
    send: (route, frames) => host.tell("send", route, frames),
    close: () => host.close(),
  };
}

class OwnRouter implements RouterSocket {
  private readonly keys: Keys;
  private readonly router: Router;
  private readonly authenticator: Reply;
  /** Kept here because reading `router.closed` is a native call. */
  private isClosed = false;

  constructor(
    heartbeatTimeoutMs: number,
    private readonly listener: RouterListener,
  ) {
    const { Context, Reply, Router, curveKeyPair } = loadZeroMq();
    const server = curveKeyPair();
    const client = curveKeyPair();
    this.keys = { serverKey: server.publicKey, ...client };
    // A context has one authenticator, so each scheduler needs its own.
    const context = new Context({ blocky: false });
    this.authenticator = new Reply({ context, linger: 0 });
    this.router = new Router({
      ...socketOptions(heartbeatTimeoutMs),
      context,
      curveServer: true,
      curveSecretKey: server.secretKey,
      // Without these two, ZeroMQ lets everyone in whenever the authenticator is missing.
      zapDomain: "batchpool",
      zapEnforceDomain: true,
      mandatory: true,
      backlog: 4096,
    });
    this.askForDisconnections();
  }

  async bind(address: string, [first, last]: [number, number] = [0, 0]): Promise<Keys & { port: number }> {
    await this.authenticator.bind("inproc://zeromq.zap.01");
    for (let port = first; ; port++) {
      try {
        await this.router.bind(`tcp://${address}:${port === 0 ? "*" : port}`);
        return { port: Number(this.router.lastEndpoint!.split(":").at(-1)), ...this.keys };
      } catch (cause) {
        if (codeOf(cause) === "EADDRINUSE" && port < last) continue;
        const ports = first === last ? `port ${first}` : `ports ${first} to ${last}`;
        const message = `Cannot listen on ${address}, ${ports}: ${messageOf(cause)}. Choose another \`port\`, \`host\` or \`interface\`.`;
        throw new BatchpoolError("CONNECTION_FAILED", message, { cause });
      }
    }
  }

  async serve(): Promise<void> {
    await Promise.all([this.authenticate(), this.receive()]);
  }

  send(route: Route, frames: Encoded[]): void {
    if (this.isClosed) return;
    frames.unshift(route);
    // With no limit on the queue, a send fails only when the peer is gone.
    this.router.send(frames).catch(() => setTimeout(() => this.listener.onGone(route), LAST_WORDS_MS).unref());
  }

  close(): void {
    this.isClosed = true;
    this.router.close();
    this.authenticator.close();
  }

  /** The option is a draft. In a build without it, a peer's end shows at the next send to it instead. */
  private askForDisconnections(): void {
    try {
      (this.router as unknown as { setInt32Option(id: number, value: number): void }).setInt32Option(
        ZMQ_ROUTER_NOTIFY,
        ZMQ_NOTIFY_DISCONNECT,
      );
    } catch (error) {
      if (codeOf(error) !== "EINVAL") throw error;
    }
  }

  private async authenticate(): Promise<void> {
    const expected = decodeZ85(this.keys.publicKey);
    for await (const [version, request, , , , mechanism, key] of this.authenticator) {
      const isKnown =
        mechanism?.toString() === "CURVE" && key?.length === expected.length && timingSafeEqual(key, expected);
      if (!this.isClosed) await this.authenticator.send([version!, request!, isKnown ? "200" : "400", "", "", ""]);
    }
  }

  private async receive(): Promise<void> {
    let yieldAt = 0;
    while (!this.isClosed) {
      let frames: Buffer[];
      try {
        frames = await this.router.receive();
      } catch (error) {
        if (this.isClosed) return;
        throw error;
      }
      const route = frames.shift()!;
      if (frames.length === 1 && frames[0]!.length === 0) this.listener.onGone(route);
      else this.listener.onFrames(route, frames);
      // A backlog of messages would otherwise keep timers, and the answers to those messages, waiting.
      if (performance.now() < yieldAt) continue;
      await new Promise(setImmediate);
      yieldAt = performance.now() + YIELD_AFTER_MS;
    }
  }
}

const Z85_DIGITS = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#";

/** ZeroMQ gives keys as Z85 text, and asks about them as bytes. */
function decodeZ85(text: string): Buffer {
  const bytes = Buffer.alloc((text.length / 5) * 4);
  for (let word = 0; word < text.length / 5; word++) {
    const digits = [...text.slice(word * 5, word * 5 + 5)];
    bytes.writeUInt32BE(
      digits.reduce((sum, digit) => sum * 85 + Z85_DIGITS.indexOf(digit), 0),
      word * 4,
    );
  }
  return bytes;
}
