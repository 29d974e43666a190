import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { vi } from "vitest";
import { ROOT, userProject } from "../../support/user-project.js";

export const CLI = join(ROOT, "dist/cli.js");

/** Notes each start in `starts`. An item waits while `hold-ITEM` exists, and fails if `fail-ITEM` does. */
export const JOB = `echo "$1" >>starts
while [ -e "hold-$1" ]; do sleep 0.05; done
if [ -e "fail-$1" ]; then echo "no $1" >&2; exit 3; fi
echo "$2:$1"`;
export const LINE = ["--", "sh", "job.sh", "{}", "{#}"];

export const until = (check) => vi.waitUntil(check, { timeout: 90_000, interval: 50 });

export function runProject(files = {}, onFinished) {
  const project = userProject({ "job.sh": JOB, ...files }, onFinished);
  const batchpool = (args, options) => project.node([CLI, ...args], { reject: false, input: "", ...options });
  const runs = async () => JSON.parse((await batchpool(["runs", "--json"])).stdout);
  const path = (...parts) => join(project.directory, ...parts);
  const starts = () =>
    existsSync(path("starts")) ? readFileSync(path("starts"), "utf8").split("\n").slice(0, -1) : [];
  return { ...project, batchpool, runs, path, starts };
}
