import type { Dealer } from "zeromq";
import { BatchpoolError, codeOf } from "../common/errors.js";
import type { Connection } from "./connection-file.js";
import type { Message } from "./encoding.js";
import type { Admission, Hello } from "./messages.js";
import { probeHosts } from "./reach.js";
import { fromFrames, loadZeroMq, sendAsFrames, socketOptions } from "./wire.js";

// ZeroMQ's `disconnect` event would keep an idle client's process alive, so a quiet link is looked at instead.
const CHECK_INTERVAL_MS = 250;
const HANDSHAKE_MS = 10_000;

/** A worker's or a client's end of one authenticated connection. It never reconnects: a broken link loses messages. */
export class Link<Incoming extends Message> {
  /** Its number at the scheduler. */
  peer = 0;
  private early: (Incoming | Admission)[] = [];
  private readonly socket: Dealer;
  /** Asking the socket is a native call. */
  private isClosed = false;

  /** Joins the scheduler at its best address that answers. */
  static async open<Incoming extends Message>(
    connection: Connection,
    hello: (address: string) => Hello,
  ): Promise<Link<Incoming>> {
    const tried: string[] = [];
    let hosts = connection.hosts;
    while (hosts.length > 0) {
      const probes = await probeHosts(hosts, connection.port);
      const best = probes.find(({ problem }) => problem === undefined);
      if (best === undefined) {
        tried.push(...probes.map(({ host, problem }) => `${host}:${connection.port} (${problem})`));
        break;
      }
      const startedAt = Date.now();
      const link = new Link<Incoming>(connection, `${best.host}:${connection.port}`);
      if (await link.greet(hello(link.address))) return link;
      const isSilent = Date.now() - startedAt >= 0.9 * HANDSHAKE_MS;
      tried.push(`${link.address} (answered, but ${isSilent ? "then fell silent" : "did not accept the keys"})`);
      hosts = hosts.filter((host) => host !== best.host);
    }
    throw new BatchpoolError("CONNECTION_FAILED", `Cannot reach the scheduler. Tried ${tried.join(", ")}.`);
  }

  private constructor(
    connection: Connection,
    readonly address: string,
  ) {
    this.socket = new (loadZeroMq().Dealer)({
      ...socketOptions(connection.heartbeatTimeoutMs),
      curveServerKey: connection.serverKey,
      curvePublicKey: connection.publicKey,
      curveSecretKey: connection.secretKey,
      reconnectInterval: -1,
      connectTimeout: HANDSHAKE_MS,
      handshakeInterval: HANDSHAKE_MS,
      receiveTimeout: CHECK_INTERVAL_MS,
    });
    this.socket.connect(`tcp://${address}`);
  }

  /** What is sent on a broken link is lost; `receive` reports the break. */
  send(messages: readonly Message[]): void {
    if (this.isClosed) return;
    sendAsFrames(messages, (frames) => void this.socket.send(frames).catch(ignoreBrokenLink));
  }

  /** The next messages: none if the link is merely quiet. Throws `CONNECTION_FAILED` once it is broken. */
  async receive(): Promise<Incoming[]> {
    let messages: (Incoming | Admission)[] | undefined;
    try {
      if (this.early.length > 0) messages = this.early.splice(0);
      else if (!this.isClosed) messages = fromFrames(await this.socket.receive()) as Incoming[];
    } catch (error) {
      messages = this.afterSilence(error);
    }
    const last = messages?.at(-1) as Admission | undefined;
    if (messages !== undefined && last?.type !== "dropped") return messages as Incoming[];
    this.close();
    const reason = last?.type === "dropped" ? `: ${last.reason}` : "";
    throw new BatchpoolError("CONNECTION_FAILED", `Lost the connection to the scheduler at ${this.address}${reason}.`);
  }

  close(): void {
    this.isClosed = true;
    this.socket.close();
  }

  /** No messages if the link is whole, and nothing if it is broken. */
  private afterSilence(error: unknown): [] | undefined {
    ignoreBrokenLink(error);
    return !this.isClosed && (this.socket.writable || this.socket.readable) ? [] : undefined;
  }

  private async greet(hello: Hello): Promise<boolean> {
    this.send([hello]);
    // A socket whose one attempt to connect fails looks the same as one that is still trying, for ever.
    const deadline = Date.now() + HANDSHAKE_MS;
    let messages: (Incoming | Admission)[] | undefined;
    do messages = (await this.socket.receive().then(fromFrames, (error) => this.afterSilence(error))) as Incoming[];
    while (messages?.length === 0 && Date.now() < deadline);
    const answer = messages?.shift() as Admission | undefined;
    if (answer?.type === "welcome") {
      this.peer = answer.peer;
      this.early = messages!;
      return true;
    }
    this.close();
    if (answer?.type === "refused") throw new BatchpoolError("VERSION_MISMATCH", answer.reason);
    return false;
  }
}

function ignoreBrokenLink(error: unknown): void {
  if (codeOf(error) !== "EAGAIN") throw error;
}
