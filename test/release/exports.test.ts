import { readdirSync } from "node:fs";
import { join } from "node:path";
import * as batchpool from "batchpool";
import * as slurm from "batchpool/slurm";
import { expect, test } from "vitest";
import { ROOT } from "../support/user-project.js";
import { expectPinned } from "./pinned.js";

/** The kind of each member that an object has or inherits. */
function membersOf(object) {
  if ([null, Object.prototype, Function.prototype, Error, Error.prototype].includes(object)) return {};
  const members = membersOf(Object.getPrototypeOf(object));
  for (const key of Reflect.ownKeys(object)) {
    if (typeof key === "symbol" && key !== Symbol.asyncDispose) continue;
    const { get, value } = Object.getOwnPropertyDescriptor(object, key);
    members[typeof key === "symbol" ? "asyncDispose" : key] = get ? "getter" : typeof value;
  }
  return members;
}

function describeExport(value) {
  if (!/^class\b/.test(String(value))) return typeof value;
  const classes = { Error, ...batchpool };
  const ancestors = Object.keys(classes).filter((name) => Object.prototype.isPrototypeOf.call(classes[name], value));
  return {
    name: value.name,
    ancestors: new Set(ancestors),
    statics: membersOf(value),
    members: membersOf(value.prototype),
  };
}

test.each([
  ["exports", batchpool],
  ["exports-slurm", slurm],
])("%s", (name, module) => {
  expectPinned(name, Object.fromEntries(Object.entries(module).map(([key, value]) => [key, describeExport(value)])));
});

test("both entry points have the same error", () => {
  const error = new slurm.BatchpoolError("TIMEOUT", "Late.", { cause: 1, details: { job: "7" } });
  expect(error).toBeInstanceOf(batchpool.BatchpoolError);
  expect(error).toMatchObject({ name: "BatchpoolError", code: "TIMEOUT", message: "Late.", cause: 1, job: "7" });
});

test("the programs in dist/", () => {
  const programs = "cli.js daemon.js guardian.js import-hooks.js kill-runner.js local-job.js runner.cjs worker.cjs";
  expect(readdirSync(join(ROOT, "dist"))).toEqual(expect.arrayContaining(programs.split(" ")));
});
