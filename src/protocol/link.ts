import { BatchpoolError } from "../common/errors.js";
import type { Connection } from "./connection-file.js";
import { HANDSHAKE_MS, openDealer, type DealerSocket } from "./dealer-socket.js";
import type { Message } from "./encoding.js";
import type { Admission, Hello } from "./messages.js";
import { probeHosts } from "./reach.js";
import { fromFrames, sendAsFrames } from "./wire.js";

/** A worker's or a client's end of one authenticated connection. It never reconnects: a broken link loses messages. */
export class Link<Incoming extends Message> {
  /** Its number at the scheduler. */
  peer = 0;
  /** As in the scheduler's welcome. */
  runStartedAt: number | undefined;
  /** Messages that came together with the scheduler's welcome. The first `receive` gives them. */
  private early: (Incoming | Admission)[] = [];
  private readonly socket: DealerSocket;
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
    this.socket = openDealer({ connection, address });
  }

  /** What is sent on a broken link is lost; `receive` reports the break. */
  send(messages: readonly Message[]): void {
    if (this.isClosed) return;
    sendAsFrames(messages, (frames) => this.socket.send(frames));
  }

  /** The next messages: none if the link is merely quiet. Throws `CONNECTION_FAILED` once it is broken. */
  async receive(): Promise<Incoming[]> {
    let messages: (Incoming | Admission)[] | undefined;
    if (this.early.length > 0) messages = this.early.splice(0);
    else if (!this.isClosed) messages = messagesIn<Incoming>(await this.socket.receive());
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

  private async greet(hello: Hello): Promise<boolean> {
    this.send([hello]);
    // A socket whose one attempt to connect fails looks the same as one that is still trying, for ever.
    const deadline = Date.now() + HANDSHAKE_MS;
    let messages: (Incoming | Admission)[] | undefined;
    do messages = messagesIn<Incoming>(await this.socket.receive());
    while (messages?.length === 0 && Date.now() < deadline);
    const answer = messages?.shift() as Admission | undefined;
    if (answer?.type === "welcome") {
      this.peer = answer.peer;
      this.runStartedAt = answer.runStartedAt;
      this.early = messages!;
      return true;
    }
    this.close();
    if (answer?.type === "refused") throw new BatchpoolError("VERSION_MISMATCH", answer.reason);
    return false;
  }
}

/** No messages if the link is only quiet, and nothing if it is broken. */
function messagesIn<Incoming>(received: Buffer[] | "quiet" | "broken"): Incoming[] | undefined {
  if (received === "broken") return undefined;
  return received === "quiet" ? [] : (fromFrames(received) as Incoming[]);
}
