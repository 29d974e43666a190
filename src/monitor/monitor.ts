import { existsSync } from "node:fs";
import { fileURLToPath } from "node:url";
import * as v from "valibot";
import { invalidOption } from "../common/errors.js";
import { parseOptions, wholeNumber } from "../common/options.js";
import { absolutePath } from "../common/paths.js";
import { recordDirectory } from "../protocol/connection-file.js";
import { giveDirections } from "./directions.js";
import type { RunWriter } from "./record/run-writer.js";
import type { RunView } from "./run-view.js";
import type { Dashboard } from "./server.js";

export interface DashboardOptions {
  /** Default: any free port. */
  port?: number;
}

const OPTIONS = { port: v.optional(v.pipe(wholeNumber(0), v.maxValue(65_535, "Use a port up to 65535."))) };

/** A cluster's dashboard and reports. Their code is loaded, and the record is read, only when one is asked for. */
export class Monitor {
  readonly #writer: RunWriter;
  readonly #clusterDirectory: string;
  #view?: Promise<RunView>;
  #serving?: Promise<Dashboard>;

  constructor(writer: RunWriter, clusterDirectory: string) {
    this.#writer = writer;
    this.#clusterDirectory = clusterDirectory;
  }

  async dashboard(options: DashboardOptions): Promise<string> {
    const { port } = parseOptions(OPTIONS, options);
    this.#serving ??= this.#serve(port);
    const dashboard = await this.#serving;
    return dashboard.url;
  }

  /** Gives the file's absolute path. */
  async report(file: string | URL): Promise<string> {
    const isPath = file instanceof URL ? file.protocol === "file:" : typeof file === "string" && file !== "";
    if (!isPath) throw invalidOption("path", file, 'Name the file to write, such as "run.html".');
    const path = file instanceof URL ? fileURLToPath(file) : absolutePath(file);
    const { awaitUsage, saveReport } = await import("./report.js");
    const view = await (this.#view ??= this.#openView());
    await awaitUsage(view);
    await saveReport(view, path);
    return path;
  }

  /** Call this after the writer has closed, so that open pages get the final figures. */
  async close(): Promise<void> {
    // If the dashboard failed to start, the caller of `dashboard` has had that error already.
    const dashboard = await this.#serving?.catch(() => undefined);
    await dashboard?.close();
  }

  async #openView(): Promise<RunView> {
    const [{ RunView }, { RunRecord }] = await Promise.all([import("./run-view.js"), import("./record/run-record.js")]);
    const writer = this.#writer;
    const record = new RunRecord(recordDirectory(this.#clusterDirectory), writer.header);
    return new RunView(record, async () => {
      // Until then, the directory may hold the record of an earlier driver.
      if (!writer.hasOpened) return undefined;
      writer.flush();
      const header = { ...writer.header };
      const isDeleted = !existsSync(record.directory);
      const progress = isDeleted ? { ...writer.progress, isIncomplete: true as const } : await record.progress();
      return { state: header.end ? "ended" : "running", header, progress };
    });
  }

  async #serve(port: number | undefined): Promise<Dashboard> {
    try {
      const { serveDashboard } = await import("./server.js");
      const dashboard = await serveDashboard(await (this.#view ??= this.#openView()), port);
      giveDirections(dashboard.url);
      return dashboard;
    } catch (error) {
      this.#serving = undefined;
      throw error;
    }
  }
}
