// Searches for the learning rate that fits a line best. Each trial reports its loss after every epoch, and the driver
// prunes those that fall far behind. Trials also save their progress, so one that is interrupted goes on where it was.
import { setTimeout as sleep } from "node:timers/promises";
import { Client } from "batchpool";
import { currentTask, perRunner } from "batchpool/task";
import { startCluster } from "./cluster.js";

const EPOCHS = 30;
const rates = [0.5, 0.0001, 0.1, 0.001, 3];

// Each runner makes the data once, however many trials it runs.
const getPoints = perRunner(() => Array.from({ length: 1000 }, (_, at) => ({ x: at / 1000, y: 3 * (at / 1000) + 1 })));

/** One step of gradient descent on the mean squared error. */
function improve({ slope, offset }, rate) {
  const points = getPoints();
  const errors = points.map(({ x, y }) => slope * x + offset - y);
  const mean = (values) => values.reduce((sum, value) => sum + value) / values.length;
  return {
    slope: slope - 2 * rate * mean(errors.map((error, at) => error * points[at].x)),
    offset: offset - 2 * rate * mean(errors),
    loss: mean(errors.map((error) => error ** 2)),
  };
}

async function train(rate) {
  const { state, attempt, send, save, signal } = currentTask();
  let { epoch, model } = state ?? { epoch: 0, model: { slope: 0, offset: 0 } };
  const firstEpoch = epoch;
  while (epoch < EPOCHS) {
    await sleep(10, undefined, { signal }); // stands for real work
    model = improve(model, rate);
    epoch++;
    await save({ epoch, model });
    send({ epoch, loss: model.loss });
    // This crash stands for any interruption, such as a preemption or the walltime. None needs `retries`.
    if (attempt === 1 && epoch === 20) process.exit(1);
  }
  return { ...model, firstEpoch };
}

const cluster = await startCluster();
try {
  const client = new Client(cluster, { grace: "5s" });
  const firstLosses = new Map();
  const trials = rates.map((rate) => {
    function onMessage({ epoch, loss }) {
      if (epoch === 1) firstLosses.set(rate, loss);
      if (epoch >= 10 && loss > firstLosses.get(rate) / 2) trial.cancel();
    }
    const trial = client.with({ name: `rate ${rate}`, onMessage }).submit(train, rate);
    return trial;
  });

  for (const [at, outcome] of (await Promise.allSettled(trials)).entries()) {
    if (outcome.reason?.code === "CANCELLED") {
      console.log(`rate ${rates[at]}: pruned`);
    } else if (outcome.status === "fulfilled") {
      const { slope, offset, firstEpoch } = outcome.value;
      console.log(`rate ${rates[at]}: y = ${slope.toFixed(1)}x + ${offset.toFixed(1)}, resumed at epoch ${firstEpoch}`);
    } else {
      throw outcome.reason;
    }
  }
} finally {
  await cluster.close();
}
