// A site's own batch system, as it was written for release 0.1.0. Its jobs are local processes. Do not update it.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync, readFileSync } from "node:fs";

/** @type {import("batchpool").ScriptSyntax} */
const syntax = {
  prefix: "#OWN",
  directives({ jobName, queue, log }) {
    const path = typeof log === "object" ? `${log.beforeId}%j${log.afterId}` : log;
    return [`name=${jobName}`, `queue=${queue ?? "main"}`, `log=${path}`];
  },
  parse(directive) {
    const [option = "", value] = directive.split("=");
    return [{ option, value }];
  },
  logPath: (header, id) => header.find(({ option }) => option === "log")?.value?.replace("%j", id),
  jobId: () => "$OWN_JOB_ID",
};

/** @type {(settings: import("batchpool").SystemSettings) => import("batchpool").BatchSystem} */
export default function createSystem(settings) {
  /** @type {{ id: string, tag: string, child: import("node:child_process").ChildProcess }[]} */
  const jobs = [];
  const running = () => jobs.filter(({ child }) => child.exitCode === null && child.signalCode === null);
  return {
    name: "own",
    syntax,
    async submit({ scriptPath, tag, cwd }) {
      const id = String(jobs.length + 1);
      const path = /^#OWN log=(.*)$/m.exec(readFileSync(scriptPath, "utf8"))?.[1] ?? "";
      const log = openSync(path.replace("%j", id), "a");
      const env = { ...process.env, OWN_JOB_ID: id };
      jobs.push({ id, tag, child: spawn("bash", [scriptPath], { cwd, env, stdio: ["ignore", log, log] }) });
      closeSync(log);
      return { status: "accepted", ids: [id] };
    },
    async query({ ids = [], tagPrefixes = [] }) {
      return running()
        .filter(({ id, tag }) => ids.includes(id) || tagPrefixes.some((prefix) => tag.startsWith(prefix)))
        .map(({ id, tag }) => ({ id, tag, phase: "running", state: "RUN" }));
    },
    async outcomes(ids) {
      const ended = jobs.filter((job) => ids.includes(job.id) && !running().includes(job));
      return new Map(
        ended.map(({ id, child }) => [id, { result: child.exitCode === 0 ? "completed" : "failed", state: "DONE" }]),
      );
    },
    async cancel(ids, { pendingOnly } = {}) {
      const targets = pendingOnly ? [] : running().filter(({ id }) => ids.includes(id));
      for (const { child } of targets) child.kill();
      await Promise.all(targets.map(({ child }) => once(child, "exit")));
    },
    toJSON: () => ({ name: "own", settings, module: import.meta.url }),
  };
}
