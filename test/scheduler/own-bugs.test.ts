import { expect, onTestFinished, test, vi } from "vitest";
import { Scheduler } from "../../src/scheduler/core/scheduler.js";
import { bareScheduler, startWorker } from "../support/bare.js";
import { Rig } from "./core/rig.js";

// No real input is known to make the core throw, so the fault is planted.
test.for(["onWorkerMessage", "onClientMessage", "decide"])(
  "an exception in the core's %s is reported as our bug, with its stack",
  async (method) => {
    const { server, client } = await bareScheduler();
    const failure = new Promise((resolve) => server.once("error", resolve));
    const planted = vi.spyOn(Scheduler.prototype, method).mockImplementation(function plantedFault() {
      throw new TypeError("planted");
    });
    onTestFinished(() => planted.mockRestore());
    if (method === "onWorkerMessage") startWorker(server.connectionFile);

    const expected = {
      code: "INTERNAL",
      message: expect.stringMatching(/bug in batchpool[^]*planted[^]*plantedFault/),
    };
    await expect(client.submit(() => 1)).rejects.toMatchObject(expected);
    expect(await failure).toMatchObject(expected);
  },
);

test("a task runs again after a worker's own bug, and gets that bug as its error if it recurs", () => {
  const rig = new Rig({ expectsWorkers: true });
  rig.map("f", 1);
  for (let workers = 0; workers < 10; workers++) {
    const worker = rig.join();
    expect(rig.names).toEqual(["f"]);
    rig.core.onWorkerMessage(worker, { type: "failed", problem: "The stack." }, rig.now);
    rig.decide();
  }
  expect(rig.settled.f).toMatchObject([{ code: "INTERNAL", message: "The stack." }]);
});
