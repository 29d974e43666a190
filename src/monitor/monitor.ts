import * as v from "valibot";
import { parseOptions, wholeNumber } from "../common/options.js";
import { giveDirections } from "./directions.js";
import type { Recorder } from "./recorder.js";
import type { Dashboard } from "./server.js";
import type { MonitorSource } from "./source.js";

export interface DashboardOptions {
  /** Default: any free port. */
  port?: number;
}

const OPTIONS = { port: v.optional(v.pipe(wholeNumber(0), v.maxValue(65_535, "Use a port up to 65535."))) };

/** A cluster's dashboard and reports. Their code is loaded when one is asked for. */
export class Monitor {
  readonly #source: MonitorSource;
  #serving?: Promise<Dashboard>;

  constructor(source: MonitorSource) {
    this.#source = source;
  }

  get recorder(): Recorder {
    return this.#source.recorder;
  }

  async dashboard(options: DashboardOptions): Promise<string> {
    const { port } = parseOptions(OPTIONS, options);
    this.#serving ??= this.#serve(port);
    const dashboard = await this.#serving;
    return dashboard.url;
  }

  async report(path: string | URL): Promise<string> {
    const { saveReport } = await import("./report.js");
    return saveReport(this.#source, path);
  }

  close(): void {
    this.recorder.onClose(this.#source.load(), this.#source.jobs(), Date.now());
    // If the dashboard failed to start, the caller of `dashboard` has had that error already.
    this.#serving?.then((dashboard) => dashboard.close()).catch(() => undefined);
  }

  async #serve(port: number | undefined): Promise<Dashboard> {
    try {
      const { serveDashboard } = await import("./server.js");
      const dashboard = await serveDashboard(this.#source, port);
      giveDirections(dashboard.url);
      return dashboard;
    } catch (error) {
      this.#serving = undefined;
      throw error;
    }
  }
}
