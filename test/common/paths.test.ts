import { mkdirSync, symlinkSync } from "node:fs";
import { userInfo } from "node:os";
import { join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { absolutePath, asUserSpells, expandHome, workingDirectory } from "../../src/common/paths.js";
import { scratchDirectory } from "../support/scratch.js";

afterEach(() => {
  vi.restoreAllMocks();
  vi.unstubAllEnvs();
});

test.each([
  ["~", "/home/ann"],
  ["~/a b", "/home/ann/a b"],
  [`~${userInfo().username}/x`, `${userInfo().homedir}/x`],
  ["~no-such-user.ckpt", "~no-such-user.ckpt"],
  ["~$(echo x)/y", "~$(echo x)/y"],
  ["./~/x", "./~/x"],
  ["a/~", "a/~"],
])("%s is %s", (path, expanded) => {
  vi.stubEnv("HOME", "/home/ann");
  expect(expandHome(path)).toBe(expanded);
});

test("the home of a user who does not exist is refused", () => {
  expect(() => expandHome("~no-such-user/x")).toThrow("There is no user no-such-user.");
});

/** The user is in ROOT/site/data/project, where `data` is a link to ROOT/export. */
function enterThroughLink() {
  const root = scratchDirectory();
  mkdirSync(join(root, "export/project"), { recursive: true });
  mkdirSync(join(root, "site"));
  symlinkSync("../export", join(root, "site/data"));
  vi.stubEnv("PWD", join(root, "site/data/project"));
  vi.spyOn(process, "cwd").mockReturnValue(join(root, "export/project"));
  return root;
}

test("paths keep the spelling of $PWD", () => {
  const root = enterThroughLink();
  expect(workingDirectory()).toBe(`${root}/site/data/project`);
  expect(absolutePath("logs")).toBe(`${root}/site/data/project/logs`);
  expect(asUserSpells(`${root}/export/node_modules/x.js`)).toBe(`${root}/site/data/node_modules/x.js`);
  expect(asUserSpells(`${root}/exported`)).toBe(`${root}/exported`);
  expect(absolutePath(`${root}/export/logs`)).toBe(`${root}/export/logs`);
});

test("`..` leads where it does for every other program", () => {
  const root = enterThroughLink();
  expect(absolutePath("../logs")).toBe(`${root}/site/data/logs`);
  expect(absolutePath("../../logs")).toBe(`${root}/logs`);
});

test.each(["site", "gone", "export/project"])("a $PWD of %s leaves the working directory as it is", (stale) => {
  const root = enterThroughLink();
  vi.stubEnv("PWD", join(root, stale));
  expect(workingDirectory()).toBe(`${root}/export/project`);
});

test("a program in a home directory is reached through $HOME", () => {
  const root = enterThroughLink();
  vi.stubEnv("PWD", "/");
  vi.stubEnv("HOME", join(root, "site/data"));
  expect(asUserSpells(`${root}/export/bin/node`)).toBe(`${root}/site/data/bin/node`);
});
