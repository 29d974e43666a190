import { execSync } from "node:child_process";
import { vi } from "vitest";
import { testAdapter } from "../../adapter-contract.js";

const setJobLimit = (limit) =>
  execSync(`qconf -sconf | sed '/^#/d; s/^max_u_jobs.*/max_u_jobs ${limit}/' >global && qconf -Mconf global 2>&1`, {
    cwd: process.env.SGE_LAB_DIR,
  });

testAdapter("sge", {
  hold: "-h",
  endsBySecond: true,
  refused: { request: { cores: 2, parallelEnvironment: "nope" } },
  refusal: 'parallel environment "nope" does not exist',
  stuck: { log: "/missing/job.log" },
  stuckReason: `can't open output file "/missing/job.log"`,
  limit() {
    setJobLimit(2);
    return [{}, () => setJobLimit(0)];
  },
  outage() {
    vi.stubEnv("SGE_QMASTER_PORT", "1"); // nothing in the lab listens there
    return () => vi.unstubAllEnvs();
  },
});
