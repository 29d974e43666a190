// Replies that no lab gives, from programs that stand in for the systems' commands.
import { inspect } from "node:util";
import { afterEach, expect, test, vi } from "vitest";
import { explainEnds } from "../../src/batch/outcome.js";
import { createBatchSystem } from "../../src/batch/registry.js";
import { quoteShell } from "../../src/common/shell.js";
import { scratchDirectory } from "../support/scratch.js";
import { submitJob, writeProgram } from "./support.js";

afterEach(() => vi.unstubAllEnvs());

function install(programs) {
  const directory = scratchDirectory();
  for (const [name, body] of Object.entries(programs)) writeProgram(directory, name, body);
  vi.stubEnv("PATH", `${directory}:${process.env.PATH}`);
}
const says = (stdout, stderr = "") => `printf %s ${quoteShell(stdout)}; printf %s ${quoteShell(stderr)} >&2`;

const SYSTEMS = {
  pbs: { program: "qselect", empty: "", broken: "7.pbs is in a bad way" },
  moab: { program: "showq", empty: "<Data><queue/></Data>", broken: '<Data><queue><job JobID="7" State="Idle">' },
  lsf: { program: "bjobs", empty: '{"JOBS":0,"RECORDS":[]}', broken: '{"RECORDS":[{"ERROR":"no daemon"}]}' },
  htcondor: { program: "condor_q", empty: "", broken: '[{"ClusterId":7}]' },
  sge: {
    program: "qstat",
    empty: "<job_info xmlns:xsd='a/b'><queue_info/><job_info>\n</job_info></job_info>",
    broken: "<job_info><queue_info/><job_info></job_info>",
  },
};

test.each(Object.entries(SYSTEMS))("%s tells an empty queue from what it cannot read", async (name, site) => {
  function query(stdout, stderr) {
    install({ [site.program]: says(stdout, stderr) });
    return createBatchSystem(name).query({ tagPrefixes: ["bp1-"] });
  }
  expect(await query(site.empty, "bash: warning: setlocale: LC_ALL: cannot change locale")).toEqual([]);
  for (const reply of [[site.broken], ["Down for maintenance"], ["", "wrapper: the server is unavailable"]]) {
    await expect(query(...reply), reply.join()).rejects.toMatchObject({ code: "COMMAND_FAILED" });
  }
});

test.each(["env", "export -p", "echo env_list: A=1; echo $API_KEY", 'echo "{\\"API_KEY\\": \\"$API_KEY\\""'])(
  "no error quotes the environment that a command prints by `%s`",
  async (printer) => {
    vi.stubEnv("API_KEY", "first-secret\nsecond-secret");
    const body = `echo Ask the help desk; ${printer}; exit 1`;
    install({ bsub: body, bjobs: body });
    const system = createBatchSystem("lsf");
    const submitted = await submitJob(system, scratchDirectory(), ["true"]);
    for (const error of [submitted.error, await system.query({ ids: ["1"] }).catch((error) => error)]) {
      expect(error.message).toContain("Ask the help desk");
      expect(inspect(error, { maxStringLength: null })).not.toContain("secret");
    }
  },
);

test.each([
  ["44  : execd enforced h_rt limit", "timeout"],
  ["46  : execd enforced h_vmem limit", "out-of-memory"],
  ["37  : qmaster enforced h_rt, h_cpu, or h_vmem limit", "timeout"],
])("Grid Engine's failure %j is %s, unless its record is an earlier job's", async (failed, result) => {
  const record = `===\nhostname n1\njobnumber 7\nend_time 01/02/2026 10:00:00.123\nfailed ${failed}\nexit_status 137\n`;
  install({ qacct: says(record) });
  const system = createBatchSystem("sge");
  expect((await system.outcomes(["7"])).get("7")).toMatchObject({ result, node: "n1" });
  expect((await system.outcomes(["7"], { endedAfter: Date.UTC(2026, 5) })).size).toBe(0);
});

test.each([
  ["in the second of its submission", "timeout", 500],
  ["by a clock that is hours behind ours", "timeout", 5 * 3_600_000],
  ["a month before its submission", "unknown", 30 * 86_400_000],
])("a record of a job that ended %s gives %s", async (_, result, earlyByMs) => {
  const end = "01/02/2026 10:00:00";
  install({ qacct: says(`===\njobnumber 7\nend_time ${end}\nfailed 44 : execd enforced h_rt\nexit_status 137\n`) });
  const outcomes = await explainEnds(createBatchSystem("sge"), [{ id: "7", submittedAt: Date.parse(end) + earlyByMs }]);
  expect(outcomes.get("7").result).toBe(result);
});
