// The client library for `currentTask().client`. It is a bundle of its own, which a runner requires at the first use.
import { Client } from "../client/client.js";
import type { TaskOptions } from "../client/options.js";
import { ParentChannel } from "../client/parent-channel.js";
import { ParentLink } from "../client/parent-link.js";
import { turnProgressOff } from "../client/progress/progress.js";
import { currentRunnerContext } from "../client/session.js";
import { redirectNotices } from "../common/notify.js";
import { VERSION } from "../common/package.js";
import { runnerHook } from "../common/runner-hook.js";
import { setInheritance, type Inheritance } from "../functions/inheritance.js";
import type { Connection } from "../protocol/connection-file.js";
import type { ClientHello, ParentTask } from "../protocol/messages.js";

export interface TaskClientSettings {
  connection: Connection;
  /** Absent if this node cannot see the cluster's directory. */
  valuesDirectory: string | undefined;
  parent: ParentTask;
  options: TaskOptions;
  inheritance: Inheritance;
  onCutOff: (cause: Error) => void;
}

export interface TaskClient {
  client: Client;
  channel: ParentChannel;
}

turnProgressOff();
redirectNotices(runnerHook().notifyDriver!);

export function openTaskClient(settings: TaskClientSettings): TaskClient {
  const { connection, valuesDirectory, parent, options, inheritance, onCutOff } = settings;
  setInheritance(inheritance);
  const hello: ClientHello = { type: "client", version: VERSION, ...currentRunnerContext(), parent };
  const channel = new ParentChannel(new ParentLink(connection, hello, parent.worker), valuesDirectory, onCutOff);
  return { client: Client.over(channel, options), channel };
}
