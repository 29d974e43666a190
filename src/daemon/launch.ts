import { spawn, type ChildProcess } from "node:child_process";
import { closeSync, openSync } from "node:fs";
import { logTail } from "../host/log-tail.js";
import { BatchpoolError, messageOf, type ErrorCode } from "../common/errors.js";
import { notify } from "../common/notify.js";
import { programPath } from "../common/package.js";
import type { DaemonOptions } from "./daemon.js";
import { daemonLogPath, prepareProject } from "./project.js";

const TELL_AFTER_MS = 5000;

/** The daemon's one message. With neither field, another daemon was first. */
export interface LaunchReply {
  connectionFile?: string;
  error?: { code: ErrorCode; message: string; details: Record<string, unknown> };
}

/** Starts a daemon in a session of its own, and gives its connection file. Gives `undefined` if another daemon was first. */
export async function launchDaemon(options: DaemonOptions): Promise<string | undefined> {
  const log = daemonLogPath(options.project);
  const child = spawnDetached(options);
  const timer = setTimeout(notify, TELL_AFTER_MS, `Waiting for the scheduler to start. See ${log}.`);
  // A string says how the daemon ended without a reply.
  const reply = await new Promise<LaunchReply | string>((resolve) => {
    child.once("message", (message) => resolve(message as LaunchReply));
    child.on("error", (error) => resolve(messageOf(error)));
    child.once("close", (code, signal) => resolve(signal ?? `exit code ${code}`));
    // The options go by this channel and not as an argument, which every user of the host could read.
    child.send?.(options, () => undefined);
  });
  clearTimeout(timer);
  if (child.connected) child.disconnect();
  child.unref();

  if (typeof reply === "string") {
    const message = `The scheduler ended while starting (${reply}). Its log, ${log}, ends:\n${await logTail(log)}`;
    throw new BatchpoolError("CONNECTION_FAILED", message);
  }
  if (reply.error) throw new BatchpoolError(reply.error.code, reply.error.message, { details: reply.error.details });
  return reply.connectionFile;
}

function spawnDetached({ project }: DaemonOptions): ChildProcess {
  prepareProject(project);
  const log = openSync(daemonLogPath(project), "a", 0o600);
  try {
    return spawn(process.execPath, [programPath("daemon.js")], {
      cwd: project.root,
      detached: true,
      stdio: ["ignore", log, log, "ipc"],
      // PWD keeps the spelling of the directory. Each client brings its own loader flags.
      env: { ...process.env, PWD: project.root, NODE_OPTIONS: undefined },
    });
  } finally {
    closeSync(log);
  }
}
