import { execa } from "execa";
import { expect, test } from "vitest";
import { programPath } from "../../src/common/package.js";
import { scratchDirectory } from "../support/scratch.js";

export function startDoctor(flags, options = {}) {
  const cwd = options.cwd ?? scratchDirectory();
  return execa(process.execPath, [programPath("cli.js"), "doctor", ...flags], { cwd, reject: false, ...options });
}

/** Each check's status by its name, and the failures. */
export async function doctor(flags, options) {
  const { stdout, stderr, exitCode } = await startDoctor([...flags, "--json"], options);
  if (stdout === "") throw new Error(stderr);
  const { checks } = JSON.parse(stdout);
  const statuses = Object.fromEntries(checks.map(({ check, status }) => [check, status]));
  return { exitCode, checks, statuses, failures: checks.filter(({ status }) => status === "failed") };
}

export const JOB_PASSED = { job: "ok", prologue: "ok", node: "ok", addon: "ok", directory: "ok", network: "ok" };

export function testOtherSystem(flags) {
  test("a good site passes every check but that of the request", async () => {
    const { checks, statuses } = await doctor([...flags, "--job-script-prologue=true"]);
    expect(statuses, JSON.stringify(checks)).toEqual({
      commands: "ok",
      request: "skipped",
      ...JOB_PASSED,
      "clean-up": "ok",
    });
  });

  test("a failing prologue is diagnosed, and its job cleaned up", async () => {
    const { failures, statuses } = await doctor([...flags, "--job-script-prologue=ls /no/module"]);
    expect(failures).toMatchObject([{ check: "prologue", message: expect.stringContaining("/no/module") }]);
    expect(statuses["clean-up"]).toBe("ok");
  });
}
