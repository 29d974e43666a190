import { describe, expect, test } from "vitest";
import { loadSimulation } from "./bundle.js";
import { PLANTED_BUGS } from "./planted-bugs.js";

describe("a planted bug", () => {
  test.each(PLANTED_BUGS)("is caught: $name", async (bug) => {
    const [{ seed, message }] = (await loadSimulation(bug)).sweep(bug.firstSeed ?? 0, 5000).failures;
    expect(message).toMatch(new RegExp(`(${bug.breaks}): `));
    expect(message).toContain(`npm run simulate -- --seed ${seed}`);
  });

  test("that no longer fits the source is an error", async () => {
    await expect(loadSimulation({ ...PLANTED_BUGS[0], right: "no such code" })).rejects.toThrow("Cannot plant");
  });
});
