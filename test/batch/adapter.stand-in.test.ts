// No installation of these systems can be had, so small programs reply in their place.
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe } from "vitest";
import { useStandIn } from "../lab/stand-in/install.js";
import { testAdapter } from "./adapter-contract.js";

function outage() {
  const mark = join(process.env.STAND_IN_DIR, "down");
  writeFileSync(mark, "");
  return () => rmSync(mark);
}

const common = { outage, refused: { request: { queue: "nope" } }, stuck: { cores: 99 } };
const pbs = { ...common, hold: "-h", refusal: "Unknown queue" };

describe.each([
  // The contract asks how jobs ended, which PBS knows only with a history.
  ["pbs", { ...pbs, switches: ["history"], endsBySecond: true, stuckReason: "ncpus (R: 99 A: 64 T: 64)" }],
  ["torque", { ...pbs, endsBySecond: true, stuck: undefined }],
  ["moab", { ...pbs, stuckReason: "checkjob" }],
  ["lsf", { ...common, hold: "-H", refusal: "No such queue", stuckReason: "no suitable hosts" }],
])("%s", (name, site) => {
  useStandIn(name, site.switches);
  testAdapter(name, site);
});
