import { vi } from "vitest";
import { testAdapter } from "../../adapter-contract.js";

testAdapter("htcondor", {
  hold: "hold = true",
  endsBySecond: true,
  refused: { request: { constraint: "((" } },
  refusal: "Parse error",
  stuck: { log: "/missing/job.log" },
  stuckReason: "/missing/job.log",
  limit: () => [{ arraySize: 51 }], // the lab takes 50 jobs of a user
  outage() {
    // The commands then look for a schedd that the lab does not have.
    vi.stubEnv("_CONDOR_SCHEDD_HOST", "gone@condor.lab");
    return () => vi.unstubAllEnvs();
  },
});
