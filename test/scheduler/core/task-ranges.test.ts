import fc from "fast-check";
import { expect, test } from "vitest";
import { failure } from "../../../src/values/failure.js";
import { Rig, shape } from "./rig.js";

const COUNT = 300;
const STEPS = {
  finish: (rig) => rig.finish(0.05),
  "give back": (rig, at) => {
    const outcomes = rig.running[0].items.slice(0, at % rig.running[0].items.length);
    rig.report(rig.running[0], { outcomes, returnFrom: outcomes.length });
  },
  throw: (rig, at) => {
    const { items } = rig.running[0];
    rig.report(rig.running[0], { outcomes: items.with(at % items.length, failure("TIMEOUT", "once")), busyMs: 1 });
  },
  "replace the worker": (rig) => {
    rig.leave(rig.running[0].worker, "signal");
    rig.join(shape(2));
  },
};

test("whatever splits a map's tasks, each that is not cancelled settles once, under its own index", () => {
  const step = fc.tuple(fc.constantFrom("finish", "cancel", ...Object.keys(STEPS)), fc.nat(COUNT - 1));
  fc.assert(
    fc.property(fc.array(step, { maxLength: 20, size: "max" }), (steps) => {
      const rig = new Rig();
      rig.join(shape(2));
      const group = rig.map("f", COUNT, { retries: 20 });
      const cancelled = new Set();
      for (const [name, at] of steps) {
        if (name !== "cancel") {
          if (rig.running.length > 0) STEPS[name](rig, at);
        } else if (!rig.indices.includes(at)) {
          cancelled.add(at);
          rig.core.onClientMessage(1, { type: "cancel", group, index: at });
        }
      }
      while (rig.running.length > 0) rig.finish(0.05);

      expect(rig.settled.f).toEqual(rig.indices);
      expect(rig.indices.toSorted((a, b) => a - b)).toEqual(
        [...Array(COUNT).keys()].filter((at) => !cancelled.has(at)),
      );
      expect(rig.core.load(0)).toMatchObject({ unfinished: 0, completed: COUNT - cancelled.size, demands: [] });
      expect(rig.core.state.clients.get(1).groups.get(group).ranges.size).toBe(0);
    }),
    { seed: 1, numRuns: 300 },
  );
});

test("a map that waits is one object, and all of it fails if no pool can run it", () => {
  const rig = new Rig({});
  const group = rig.map("waits", 1000);
  expect(rig.core.state.clients.get(1).groups.get(group).ranges.size).toBe(1);
  expect(rig.demand.waiting).toBe(1000);
  rig.map("too wide", 1000, { need: { cores: 2 } });
  expect(rig.settled["too wide"].map(({ code }) => code)).toEqual(Array(1000).fill("UNSATISFIABLE"));
});
