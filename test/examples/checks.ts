import { readdirSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { expect } from "vitest";
import { ROOT } from "../support/user-project.js";

/** What each example must print. All but the last are deterministic. */
export const EXAMPLES = {
  "monte-carlo.js": (stdout, place) => {
    const [, estimate, error] = RegExp(`^π ≈ (.+) ± (.+), from 20000000 darts on ${place}$`).exec(stdout);
    expect(error).toBe("0.0004");
    expect(Math.abs(estimate - Math.PI)).toBeLessThan(3 * error);
  },
  "parameter-sweep.js": (stdout) => {
    const angles = [...stdout.matchAll(/(\d+)°/g)].map(([, angle]) => Number(angle));
    // A slow ball hardly feels the air: 45°, and nearly v²/g.
    expect(stdout).toMatch(/^5 m\/s: 45° reaches 2\.5 m\n/);
    expect(angles).toHaveLength(4);
    for (const index of [1, 2, 3]) expect(angles[index]).toBeLessThan(angles[index - 1]);
  },
  "pruned-search.js": (stdout) => {
    expect(stdout.split("\n")).toEqual([
      "rate 0.5: y = 2.8x + 1.1, resumed at epoch 20",
      "rate 0.0001: pruned",
      expect.stringMatching(/^rate 0.1: y = .*, resumed at epoch 20$/),
      "rate 0.001: pruned",
      "rate 3: pruned",
    ]);
  },
  "pipeline.js": (stdout) => {
    expect(stdout.split("\n")).toEqual([
      expect.stringMatching(/^First run: {"ACGT":3,"TTGA":2} after filter liver, .*count heart, merge$/),
      'New reads: {"ACGT":2,"TTGA":2} after filter brain, count brain, merge',
      'A bad read: {"ACGT":2,"TTGA":2} after filter heart',
    ]);
  },
  "adaptive-integral.js": (stdout) => {
    const [, area, intervals] = /^The area is (.+), from (\d+) intervals$/.exec(stdout);
    expect(Number(area)).toBeCloseTo((Math.atan(3.7 / 0.001) + Math.atan(0.3 / 0.001)) / Math.PI, 7);
    expect(Number(intervals)).toBeGreaterThan(2);
  },
  "mpi-ensemble.js": (stdout) => {
    const integrals = ["0.5000", "0.3333", "0.2500", "0.2000"];
    expect(stdout.split("\n")).toEqual(integrals.map((value, at) => `x^${at + 1}: ${value}, from 2 ranks`));
  },
  "many-files.js": (stdout) => {
    const sizes = [...stdout.matchAll(/: 65536 bytes to (\d+)/g)].map(([, size]) => Number(size));
    expect(sizes).toHaveLength(13);
    expect(sizes.at(-1)).toBeGreaterThan(10 * sizes[0]);
  },
};

export async function runExample(name, cwd, flags) {
  const { stdout } = await execa(process.execPath, [join(ROOT, "examples", name), ...flags], { cwd });
  expect(readdirSync(cwd).filter((entry) => entry !== ".batchpool")).toEqual([]);
  return stdout;
}
