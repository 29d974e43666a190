// A runner's end of the thread that runs import-hooks.main.ts. The thread takes some 50 ms to start, so it is started
// only when it is needed.
import { register } from "node:module";
import { pathToFileURL } from "node:url";
import { MessageChannel, type MessagePort, receiveMessageOnPort } from "node:worker_threads";
import { BatchpoolError } from "../../common/errors.js";
import { programPath } from "../../common/package.js";
import { hasRoomForThread } from "../../host/address-space.js";
import { usesTsx } from "../loader.js";
import type { Loading } from "../payload.js";
import type { ModuleSnapshot } from "../module-snapshot.js";
import type { ModuleNews } from "./submitted-code.js";

export type ToHooks = { type: "loading"; loading: Loading } | { type: "snapshot"; snapshot: ModuleSnapshot };

let port: MessagePort | undefined;
const unsent: ToHooks[] = [];

export function hasHooks(): boolean {
  return port !== undefined;
}

export function canStartHooks(): boolean {
  // tsx has hooks too, and all hooks share one thread.
  return hasHooks() || usesTsx() || hasRoomForThread();
}

/** Starts the thread, unless it is running. */
export function tellHooks(message: ToHooks): void {
  startHooks();
  tellHooksWhenStarted(message);
}

export function tellHooksWhenStarted(message: ToHooks): void {
  if (port) port.postMessage(message);
  else unsent.push(message);
}

export function startHooks(): void {
  if (port) return;
  if (!canStartHooks()) {
    const message =
      "This task's imports must be watched, and `ulimit -v` leaves the runner no room for the thread that does so. " +
      "Raise the limit by 700 MB, or name each module in `import()` with a plain string.";
    throw new BatchpoolError("UNSATISFIABLE", message);
  }
  const { port1, port2 } = new MessageChannel();
  register(pathToFileURL(programPath("import-hooks.js")), { data: port2, transferList: [port2] });
  port = port1;
  for (const message of unsent.splice(0)) port.postMessage(message);
}

/** What the hooks have noticed since the last call. They say it before the import that it concerns has settled. */
export function takeNewsFromHooks(onNews: (news: ModuleNews) => void): void {
  if (!port) return;
  for (let next = receiveMessageOnPort(port); next; next = receiveMessageOnPort(port)) {
    onNews(next.message as ModuleNews);
  }
}
