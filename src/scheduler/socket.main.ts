// Holds one socket for a worker thread. protocol/socket-process.ts says why, and is the other end.
import { keepDebuggerClosed } from "../common/debugger.js";
import { messageOf } from "../common/errors.js";
import { openDealer, type DealerSettings, type DealerSocket } from "../protocol/dealer-socket.js";
import type { FromSocketProcess, ToSocketProcess } from "../protocol/socket-process.js";
import { openRouter, type RouterSocket } from "./router-socket.js";

let socket: DealerSocket | RouterSocket | undefined;

keepDebuggerClosed();
// A batch system signals every process of a job. The driver may handle that, and still need its socket.
for (const signal of ["SIGTERM", "SIGINT", "SIGHUP", "SIGUSR2"]) process.on(signal, () => {});
process.on("message", onMessage);
// With the socket closed, nothing keeps this process alive.
process.on("disconnect", () => void socket?.close());

function onMessage(message: ToSocketProcess): void {
  // The thread may have ended while this process started.
  if (!process.connected) return;
  if (message.type === "open") socket = open(message);
  else if (message.type === "call") void call(message);
  else process.disconnect();
}

function open({ kind, settings }: Extract<ToSocketProcess, { type: "open" }>): DealerSocket | RouterSocket {
  if (kind === "dealer") return openDealer(settings as DealerSettings);
  return openRouter(settings as number, {
    onFrames: (route, frames) => tellThread({ type: "peer", route, frames }),
    onGone: (route) => tellThread({ type: "peer", route }),
  });
}

async function call({ method, args, call }: Extract<ToSocketProcess, { type: "call" }>): Promise<void> {
  const methods = socket as unknown as Record<string, (...args: unknown[]) => unknown>;
  try {
    const result = await methods[method]!(...args);
    if (call !== undefined) tellThread({ type: "answer", call, result });
  } catch (error) {
    if (call === undefined) throw error;
    tellThread({ type: "answer", call, problem: messageOf(error) });
  }
}

function tellThread(message: FromSocketProcess): void {
  // A send fails only if the thread has gone, and then `disconnect` follows.
  if (process.connected) process.send?.(message, undefined, undefined, () => {});
}
