import { createBatchSystem, CustomCluster } from "batchpool";
import { expect, test } from "vitest";
import { scratchDirectory } from "../../../support/scratch.js";

const { syntax } = createBatchSystem("slurm");
const unused = () => expect.unreachable();
const WHOLE = { name: "site", syntax, submit: unused, query: unused, outcomes: unused, cancel: unused, toJSON: unused };
const refusal = (text) => expect.objectContaining({ code: "INVALID_OPTION", message: expect.stringContaining(text) });

test.each([
  ["`syntax`, `submit`", {}],
  ["`cancel`", { ...WHOLE, cancel: undefined }],
  ["`query`", { ...WHOLE, query: "squeue" }],
  ["`syntax.jobId`", { ...WHOLE, syntax: { ...syntax, jobId: undefined } }],
  ["must return", undefined],
  ["async", Promise.resolve(WHOLE)],
])("an incomplete adapter is refused with %j", (text, adapter) => {
  expect(() => new CustomCluster(() => adapter)).toThrow(refusal(text));
});

test("an adapter can do without a name and outcomes", () => {
  expect(new CustomCluster(() => ({ ...WHOLE, name: undefined, outcomes: undefined })).jobScript()).toContain(
    "#SBATCH",
  );
});

test("a syntax alone writes scripts, and is refused when a job is wanted", async () => {
  await using cluster = new CustomCluster(() => ({ syntax }), { interface: "lo", directory: scratchDirectory() });
  expect(cluster.jobScript()).toContain("#SBATCH");
  await expect(cluster.scale({ jobs: 1 })).rejects.toEqual(refusal("`submit`"));
});
