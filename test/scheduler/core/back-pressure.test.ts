import { expect, test } from "vitest";
import { OUTPUT_BYTES, STREAM_BYTES } from "../../../src/protocol/back-pressure.js";
import { totalBytes } from "../../../src/values/types.js";
import { Random } from "../../simulation/random.js";
import { Rig, shape } from "./rig.js";

const MiB = 2 ** 20;

/** Plays a stream's consumer, and runners that heed `maxOutcomeBytes`, give tasks back and vanish, in a random order. */
function playStream(seed) {
  const random = new Random(seed);
  const isOrdered = random.chance(0.5);
  const slots = random.integer(1, 6);
  const tasks = 400;
  const largeFrom = random.integer(0, 300);
  const largeTo = largeFrom + random.integer(1, 200);
  const largeBytes = Math.floor(random.spread(MiB, 200 * MiB));
  const slowIndex = random.integer(0, largeFrom);
  const outcomeOf = (index) =>
    largeFrom <= index && index < largeTo ? { file: String(index), sizes: [largeBytes] } : index;

  const rig = new Rig();
  let worker = rig.join(shape(slots));
  const group = rig.map("f", tasks, { stream: { isOrdered } });
  const finished = [];
  let consumed = 0;
  let peakBytes = 0;
  let losses = 0;

  function runBatch(batch) {
    const outcomes = [];
    const size = random.chance(0.2) ? random.integer(0, batch.items.length) : batch.items.length;
    while (outcomes.length < size && totalBytes(outcomes) < batch.maxOutcomeBytes) {
      finished.push(batch.items[outcomes.length]);
      outcomes.push(outcomeOf(finished.at(-1)));
    }
    rig.report(batch, { outcomes, returnFrom: outcomes.length, busyMs: outcomes.length / 100 });
  }

  while (consumed < tasks) {
    const next = isOrdered ? rig.indices.find((index) => index === consumed) : rig.indices[consumed];
    const batch = random.pick(rig.running.filter(({ items }) => !items.includes(slowIndex)));
    if (next !== undefined && random.chance(0.1)) {
      consumed++;
      rig.tell({ type: "consumed", group, tasks: 1, bytes: totalBytes(outcomeOf(next)), position: consumed });
    } else if (losses < 3 && random.chance(0.002)) {
      losses++;
      rig.leave(worker);
      worker = rig.join(shape(slots));
    } else if (batch !== undefined) {
      runBatch(batch);
    } else if (next === undefined) {
      expect(rig.running, `seed ${seed}: the consumer waits, and nothing runs`).not.toEqual([]);
      runBatch(rig.running[0]);
    }
    const waiting = isOrdered ? rig.indices.filter((index) => index >= consumed) : rig.indices.slice(consumed);
    peakBytes = Math.max(peakBytes, totalBytes(waiting.map(outcomeOf)));
  }
  // Each slot may have two batches out, and one task that the consumer needs next.
  const boundBytes = STREAM_BYTES.results + STREAM_BYTES.batches + (3 * slots + 1) * largeBytes;
  return { peakBytes, boundBytes, runs: finished.length, tasks };
}

test("a stream whose results grow stays within its bound, never stalls, and runs each task once", () => {
  let fullStreams = 0;
  for (let seed = 1; seed <= 24; seed++) {
    const { peakBytes, boundBytes, runs, tasks } = playStream(seed);
    expect(peakBytes, `seed ${seed}`).toBeLessThan(boundBytes);
    expect(runs, `seed ${seed}`).toBe(tasks);
    if (peakBytes >= STREAM_BYTES.results) fullStreams++;
  }
  expect(fullStreams).toBeGreaterThan(12);
});

test("a stream's batches shrink to what their results will fill", () => {
  const rig = new Rig();
  rig.join();
  rig.map("f", 10_000, { stream: { isOrdered: true } });
  rig.finish(0.01);
  const [first, second] = rig.running;
  expect(first.items.length).toBeGreaterThan(1000);
  rig.report(first, { outcomes: Array(80).fill("x".repeat(200_000)), returnFrom: 80 });
  expect(rig.running).toEqual([second, expect.objectContaining({ maxOutcomeBytes: 16 * MiB })]);
  expect(rig.running[1].items).toHaveLength(Math.ceil((16 * MiB) / 200_000));
});

test("a full stream asks for no workers, and holds back no other map of its function", () => {
  const rig = new Rig();
  rig.join();
  rig.map("f", 10, { stream: { isOrdered: true } });
  rig.report(rig.running[0], { outcomes: [{ file: "large", sizes: [STREAM_BYTES.results] }], busyMs: 1000 });
  expect([rig.running, rig.demand.waiting]).toEqual([[], 0]);
  const map = rig.map("f", 1);
  expect(rig.running).toMatchObject([{ group: map, maxOutcomeBytes: undefined }]);
});

test("a client that is behind with its output starts no task that forwards more, until it catches up", () => {
  const rig = new Rig();
  const worker = rig.join();
  rig.map("loud", 2, { forwardOutput: true });
  const data = { length: OUTPUT_BYTES.perClient };
  rig.core.onWorkerMessage(worker, { type: "output", client: 1, stream: "stdout", data }, 0);
  rig.finish();
  expect(rig.names).toEqual([]);

  rig.map("quiet", 1, { forwardOutput: false });
  rig.map("another's", 1, { client: 2, forwardOutput: true });
  rig.finish();
  rig.finish();
  expect([Object.keys(rig.settled), rig.names]).toEqual([["loud", "quiet", "another's"], []]);

  // The worker that printed it need not be there any more.
  rig.leave(worker, "signal");
  rig.join();
  rig.tell({ type: "outputTaken", worker, bytes: 1 });
  expect(rig.names).toEqual(["loud"]);
});

test("a stream of commands in lockstep starts none before an outcome is taken, but still wants workers", () => {
  const rig = new Rig();
  const group = rig.map("sh", 4, { fn: null, stream: { isOrdered: false, isInLockstep: true } });
  rig.join();
  rig.finish();
  expect([rig.running, rig.demand.waiting]).toEqual([[], 3]);
  rig.tell({ type: "cancelWaiting", group });
  expect(rig.indices).toEqual([0, 1, 2, 3]);
  expect(rig.demand).toBeUndefined();
});
