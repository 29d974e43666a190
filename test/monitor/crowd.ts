import { onTestFinished } from "vitest";
import { VERSION } from "../../src/common/package.js";
import { GiB } from "../../src/common/units.js";
import { readConnectionFile } from "../../src/protocol/connection-file.js";
import { fromFrames, loadZeroMq, sendAsFrames } from "../../src/protocol/wire.js";
import { range } from "../support/local.js";

const AT_ONCE = 100;
const RESOURCES = { cores: 1, processes: 1, memoryBytes: 4 * GiB, gpus: 0, resources: {} };
const HELLO = { type: "worker", version: VERSION, resources: RESOURCES, leftMs: 3.6e6, ageMs: 0, cachesValues: false };
const USAGE = { cpuMs: 10, rssBytes: GiB, peakBytes: 2 * GiB, runnerPeakBytes: GiB };

/**
 * Stand-ins for more workers than one machine can hold. They speak the real protocol over real sockets,
 * but run nothing: each task's result is its item, and their usage is made up.
 */
export async function joinCrowd(connectionFile, count, hostOf = (number) => `node${number}`) {
  const { port, serverKey, publicKey, secretKey } = readConnectionFile(connectionFile);
  const keys = { curveServerKey: serverKey, curvePublicKey: publicKey, curveSecretKey: secretKey };
  const address = `127.0.0.1:${port}`;
  const sockets = [];
  onTestFinished(() => sockets.forEach((socket) => socket.closed || socket.close()));

  async function join(number) {
    const socket = new (loadZeroMq().Dealer)({ ...keys, sendTimeout: 0, sendHighWaterMark: 0, linger: 0 });
    const send = (...messages) => sendAsFrames(messages, (frames) => void socket.send(frames));
    sockets.push(socket);
    socket.connect(`tcp://${address}`);
    send({ ...HELLO, address, host: hostOf(number) });
    await socket.receive();
    send({ type: "usage", usage: USAGE });
    void serve(socket, send);
  }
  for (let first = 0; first < count; first += AT_ONCE) {
    await Promise.all(range(Math.min(AT_ONCE, count - first)).map((offset) => join(first + offset)));
  }
}

async function serve(socket, send) {
  for await (const frames of socket) {
    for (const { type, batch, items } of fromFrames(frames)) {
      if (type === "leave") return socket.close();
      if (type === "run") send({ type: "report", batch, from: 0, outcomes: items, busyMs: items.length / 100 });
    }
  }
}
