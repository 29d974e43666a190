import { FutureGroup } from "../future-group.js";
import { FutureState } from "../future.js";
import { ArgumentEncoder } from "../arguments.js";
import { taskSettingsOf } from "../options.js";
import type { ClientSession } from "../session.js";
import { Pipeline } from "./pipeline.js";

const pipelines = new WeakMap<ClientSession, Pipeline>();

/** A client has a pipeline from its first step on. Throws if the client is closed. */
export function pipelineOf(session: ClientSession): Pipeline {
  const { origin } = session.open();
  const existing = pipelines.get(session);
  if (existing) return existing;
  const pipeline = new Pipeline(origin, session.context.cwd, (name, args) => submitDigest(session, name, args));
  pipelines.set(session, pipeline);
  session.closeListeners.add((cause) => pipeline.close(cause));
  return pipeline;
}

/** It goes before the user's tasks, since steps wait for it. */
function submitDigest(session: ClientSession, name: string, args: unknown[]): Promise<unknown> {
  session.open();
  const encoder = new ArgumentEncoder(session);
  const encoded = encoder.resolve(encoder.encodeArguments(args));
  const settings = taskSettingsOf({});
  const definition = {
    kind: "digests" as const,
    name: "read a large file",
    key: "digests",
    fn: null,
    args: [],
    settings,
  };
  const group = new FutureGroup(session, definition, { progress: false });
  const state = new FutureState(name);
  group.add(state, encoded, { name, priority: Number.MAX_SAFE_INTEGER });
  group.close();
  return state.future;
}
