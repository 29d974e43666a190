import type { JobView, Load, Span } from "../protocol/views.js";
import type { Recorder } from "./recorder.js";

/** What a cluster lets the dashboard see. */
export interface MonitorSource {
  title: string;
  recorder: Recorder;
  load(): Load;
  /** The tasks that run now, as if they had just ended. */
  running(): Span[];
  jobs(): JobView[];
  /** Gives `undefined` if there is no such file. */
  logTail(path: string, lines: number): Promise<string | undefined>;
}
