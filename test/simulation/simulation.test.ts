import { beforeAll, describe, expect, test } from "vitest";
import { loadSimulation } from "./bundle.js";
import { FAULTS, STATUS_FLAWS } from "./scenario.js";

const SEEDS = 600;

describe("the simulation", () => {
  let simulation, result;
  beforeAll(async () => {
    simulation = await loadSimulation();
    result = simulation.sweep(0, SEEDS);
  });

  test(`finds every guarantee kept in ${SEEDS} seeds`, () => {
    expect(result.failures).toEqual([]);
  });

  test("meets every fault, and every way for a task or a worker to end", () => {
    expect(Object.keys(result.seen)).toEqual(
      expect.arrayContaining([
        ...FAULTS,
        ...["lostSubmitReply", "failedCommand", "failedPrologue", "site limit", "repeated report"],
        ...["batch given back", "batch cut short", "lane recalled", "running task cancelled", "failure passed on"],
        ...STATUS_FLAWS.map((flaw) => `status command ${flaw}`),
        ...["unreadableStatus", "older job of the same id", "bad node avoided"],
        ...["larger node awaited", "unseen node awaited"],
        ...["thrown", "TIMEOUT", "TASK_CRASHED", "UNSATISFIABLE", "JOB_FAILED", "SUBMIT_FAILED"],
        ...["too large", "out of memory", "moved to a larger worker", "job ended for memory", "throttling told"],
        ...["kernel", "heap", "fixedHeap"].map((cause) => `killed for memory: ${cause}`),
        ...["cancelled", "jobEnding"].map((reason) => `task aborted: ${reason}`),
        ...["message delivered", "task resumed", "queue rounded", "queue refined"],
        ...["MPI task on 3 nodes", "node of an MPI task lost"],
        ...["children at depth 3", "children cancelled with their parent", "endless wait"],
        ...["drained", "walltime", "signal", "lost"].map((reason) => `worker left: ${reason}`),
      ]),
    );
  });

  test("replays a seed exactly", () => {
    const traceOf = (seed) => {
      const lines = [];
      simulation.simulate(seed, (line) => lines.push(line));
      return lines;
    };
    expect(traceOf(7)).toEqual(traceOf(7));
    expect(traceOf(7)).not.toEqual(traceOf(8));
  });
});
