// The socket under a `Link`.
import type { Dealer } from "zeromq";
import { codeOf } from "../common/errors.js";
import type { Connection } from "./connection-file.js";
import type { Encoded } from "./encoding.js";
import { MAY_OWN_SOCKETS, SocketProcess } from "./socket-process.js";
import { loadZeroMq, socketOptions } from "./wire.js";

// ZeroMQ's `disconnect` event would keep an idle client's process alive, so a quiet link is looked at instead.
const CHECK_INTERVAL_MS = 250;
export const HANDSHAKE_MS = 10_000;

export interface DealerSettings {
  connection: Connection;
  address: string;
}

export interface DealerSocket {
  /** What is sent on a broken connection is lost. */
  send(frames: Encoded[]): void;
  /** The frames of the next message, or after a moment without one, the state of the connection. */
  receive(): Promise<Buffer[] | "quiet" | "broken">;
  close(): void;
}

export function openDealer(settings: DealerSettings): DealerSocket {
  if (MAY_OWN_SOCKETS) return new OwnDealer(settings);
  const host = new SocketProcess("dealer", settings);
  return {
    send: (frames) => host.tell("send", frames),
    receive: () => host.ask("receive"),
    close: () => void host.close(),
  };
}

class OwnDealer implements DealerSocket {
  readonly #socket: Dealer;
  /** Kept here because reading `socket.closed` is a native call. */
  #isClosed = false;

  constructor({ connection, address }: DealerSettings) {
    this.#socket = new (loadZeroMq().Dealer)({
      ...socketOptions(connection.heartbeatTimeoutMs),
      curveServerKey: connection.serverKey,
      curvePublicKey: connection.publicKey,
      curveSecretKey: connection.secretKey,
      reconnectInterval: -1,
      connectTimeout: HANDSHAKE_MS,
      handshakeInterval: HANDSHAKE_MS,
      receiveTimeout: CHECK_INTERVAL_MS,
    });
    this.#socket.connect(`tcp://${address}`);
  }

  send(frames: Encoded[]): void {
    this.#socket.send(frames).catch(ignoreBrokenLink);
  }

  receive(): Promise<Buffer[] | "quiet" | "broken"> {
    return this.#socket.receive().catch(this.#afterSilence);
  }

  close(): void {
    this.#isClosed = true;
    this.#socket.close();
  }

  readonly #afterSilence = (error: unknown): "quiet" | "broken" => {
    ignoreBrokenLink(error);
    return !this.#isClosed && (this.#socket.writable || this.#socket.readable) ? "quiet" : "broken";
  };
}

function ignoreBrokenLink(error: unknown): void {
  if (codeOf(error) !== "EAGAIN") throw error;
}
