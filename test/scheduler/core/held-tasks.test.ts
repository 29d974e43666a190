import { expect, test } from "vitest";
import { ProtocolError } from "../../../src/scheduler/core/state.js";
import { Rig } from "./rig.js";

const FILE = { file: "order", sizes: [1] };

/** Two held items, of which nothing has been decided. */
function rigWithHeldMap() {
  const rig = new Rig({});
  const group = rig.map("f", 0, { isHeld: true });
  const items = ["a", "b"].map((item) => [null, item]);
  rig.tell({ type: "submit", group, firstIndex: 0, priority: 0, items });
  return { rig, group };
}

test("a held task asks for no job, and keeps its place in line", () => {
  const { rig, group } = rigWithHeldMap();
  expect(rig.demand).toBeUndefined();
  for (const index of [1, 0]) rig.tell({ type: "runHeld", group, index, value: index });
  rig.join();
  expect(rig.running[0].items).toEqual([[0, "a"]]);
  expect(() => rig.tell({ type: "runHeld", group, index: 1, value: 1 })).toThrow(ProtocolError);
});

test("its client can settle it, and an order for one that is gone leaves no file", () => {
  const { rig, group } = rigWithHeldMap();
  rig.tell({ type: "settleHeld", group, index: 1, outcome: 7, fate: "cached" });
  expect(rig.settled.f).toEqual([7]);
  rig.tell({ type: "runHeld", group, index: 1, value: FILE });
  expect(rig.deletedFiles).toEqual(["order"]);
});

test.each([
  ["reports", (rig) => rig.report(rig.running[0], { returnFrom: 0 })],
  ["is lost", (rig) => rig.leave(rig.running[0].worker)],
])("a cancelled one counts as stopped when its worker %s", (_, stop) => {
  const { rig, group } = rigWithHeldMap();
  rig.join();
  rig.tell({ type: "runHeld", group, index: 0, value: 0 });
  for (const index of [0, 1]) rig.tell({ type: "askWhenStopped", request: index, group, index });
  rig.tell({ type: "finish", group });
  expect(rig.all("stopped").map(({ request }) => request)).toEqual([1]);
  stop(rig);
  expect(rig.all("stopped").map(({ request }) => request)).toEqual([1, 0]);
});
