// Compares what the built package does with what each release was recorded to do.
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";

const { version } = JSON.parse(readFileSync(new URL("../../package.json", import.meta.url), "utf8"));
export const VERSION = version;
export const RELEASES = readdirSync(import.meta.dirname).filter((name) => /^\d+\.\d+\.\d+$/.test(name));
const IS_RECORDING = process.env.RECORD_RELEASE === "1";

/** Objects may gain keys and Sets may gain members. Everything else must be equal. */
export function expectPinned(name, actual) {
  const pathIn = (release) => join(import.meta.dirname, release, `${name}.json`);
  if (IS_RECORDING) return record(pathIn(VERSION), actual);
  const paths = RELEASES.map(pathIn).filter(existsSync);
  expect(paths, `recordings of ${name}`).not.toEqual([]);
  for (const path of paths) {
    const recorded = JSON.parse(readFileSync(path, "utf8"));
    expect(withoutAdditions(actual, recorded), path).toEqual(recorded);
  }
}

/** Observes each case of a table. A case that a release refuses is left out of its recording, so it may come to work. */
export function observeEach(cases, observe) {
  const rows = cases.map((each) => {
    try {
      return [JSON.stringify(each), observe(each)];
    } catch (error) {
      if (error.code !== "INVALID_OPTION") throw error;
      return [JSON.stringify(each), IS_RECORDING ? undefined : error.message];
    }
  });
  return Object.fromEntries(rows);
}

/** The fields of a value with their types, for values that differ from run to run. */
export function shapeOf(value) {
  if (Array.isArray(value)) return value.slice(0, 1).map(shapeOf);
  if (value === null) return null;
  if (typeof value !== "object") return typeof value;
  return Object.fromEntries(Object.entries(value).map(([key, field]) => [key, shapeOf(field)]));
}

function withoutAdditions(actual, recorded) {
  if (typeof actual !== "object" || typeof recorded !== "object" || !actual || !recorded) return actual;
  if (actual instanceof Set) return recorded.filter((member) => actual.has(member));
  if (Array.isArray(actual)) return actual.map((item, index) => withoutAdditions(item, recorded[index]));
  return Object.fromEntries(Object.keys(recorded).map((key) => [key, withoutAdditions(actual[key], recorded[key])]));
}

/** Writes one line for each key. An existing recording is never replaced. */
function record(path, actual) {
  const toJson = (value) => JSON.stringify(value, (_, part) => (part instanceof Set ? [...part] : part));
  const rows = Object.entries(actual).filter(([, value]) => value !== undefined);
  const lines = rows.map(([key, value]) => `  ${toJson(key)}: ${toJson(value)}`);
  mkdirSync(join(path, ".."), { recursive: true });
  writeFileSync(path, `{\n${lines.join(",\n")}\n}\n`, { flag: "wx" });
}
