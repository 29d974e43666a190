// A map over small records, against JSON there and back on one core: the median of five rounds (or --rounds=N).
import assert from "node:assert/strict";
import { collectGarbage } from "./support/garbage.js";
import { countFlag, median, range, round, seconds, withWorkers } from "./support/measure.js";

const COUNT = 200_000;
const WARM_UP = 5000;

const rescore = ({ id, name, score, isValid }) => ({ id, name, score: 2 * score, isValid: !isValid });
const throughJson = (value) => JSON.parse(JSON.stringify(value));

const records = range(COUNT).map((id) => ({ id, name: `sample-${id}`, score: id / 7, isValid: id % 2 === 0 }));
const expected = records.map(rescore);

async function recordsPerSecond(mapAll) {
  // Neither side is to pay for the other's garbage.
  collectGarbage();
  let results;
  const taken = await seconds(async () => (results = await mapAll(records)));
  assert.deepEqual(results, expected);
  return COUNT / taken;
}

await withWorkers(2, async (client) => {
  const onWorkers = (items) => client.map(rescore, items, { progress: false });
  const withJson = (items) => items.map((item) => throughJson(rescore(throughJson(item))));
  await onWorkers(records.slice(0, WARM_UP));
  withJson(records.slice(0, WARM_UP));

  const rounds = [];
  while (rounds.length < countFlag("rounds", 5)) {
    rounds.push({ ours: await recordsPerSecond(onWorkers), json: await recordsPerSecond(withJson) });
  }
  console.table({
    "records of four fields": {
      "batchpool, per s": round(median(rounds.map(({ ours }) => ours))),
      "JSON, per s": round(median(rounds.map(({ json }) => json))),
      "batchpool / JSON": round(median(rounds.map(({ ours, json }) => ours / json))),
    },
  });
});
