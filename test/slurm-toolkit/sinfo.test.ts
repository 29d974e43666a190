import { expect, test } from "vitest";
import { partitionsOf } from "../../src/slurm-toolkit/partitions.js";
import { readSinfo } from "../../src/slurm-toolkit/sinfo.js";

const line = (host, partition) =>
  `lab|${partition}|${host}|idle|0/8/0/8|16000|0|(null)|gpu:0|up|5:00|1-infinite|UNLIMITED|`;

test("the order in which sinfo gives a node's partitions changes nothing", () => {
  const [batch, debug, other] = [line("node2", "batch*"), line("node2", "debug"), line("node10", "all")];
  const rows = readSinfo([debug, batch, other].join("\n"));
  expect(rows).toEqual(readSinfo([batch, debug, other].join("\n")));
  expect(partitionsOf(rows).map(({ name }) => name)).toEqual(["batch", "debug", "all"]);
});
