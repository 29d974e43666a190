// Paths as users write them: with a leading `~`, and through the symbolic links by which they know their directories.
//
// At many sites a path such as /project is valid on every node, but on the login node it is a link to a place that only
// that node has. Node resolves such links in `process.cwd()` and in the paths of modules, so a job gets neither as it is.
import { execFileSync } from "node:child_process";
import { existsSync, realpathSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, isAbsolute, join, normalize, relative, resolve, sep } from "node:path";
import * as v from "valibot";
import { invalidOption } from "./errors.js";
import { text } from "./options.js";

/** Where a project's clusters keep their files, unless their option `directory` says otherwise. */
export const DEFAULT_DIRECTORY = ".batchpool";

const TILDE_PREFIX = /^~([\w.@-]*)(?=\/|$)/;

/** The schema of every option that is a path. It expands `~`, and leaves a relative path relative. */
export const userPath: v.GenericSchema<string> = v.pipe(
  text,
  v.excludes("\0", "A path cannot hold a NUL."),
  v.transform(expandHome),
);

/** Whether `text` is a program with arguments, such as `srun node`, and not one path that has spaces in it. */
export function isCommandLine(text: string): boolean {
  const [first = "", ...others] = text.trim().split(/\s+/);
  if (others.length === 0 || existsSync(text)) return false;
  return !first.includes("/") || (existsSync(first) && statSync(first).isFile());
}

/** Expands a leading `~` or `~name`, as a shell does. */
export function expandHome(path: string): string {
  const [prefix, user] = TILDE_PREFIX.exec(path) ?? [];
  if (prefix === undefined) return path;
  const home = user ? homeOf(user) : homedir();
  if (isAbsolute(home)) return home + path.slice(prefix.length);
  // A name such as "~draft" is a file's, unless it is a user's.
  if (user && prefix === path) return path;
  const problem = user ? `There is no user ${user}.` : "HOME is not set to a directory.";
  throw invalidOption(
    "path",
    path,
    `${problem} Write the path in full, or "./${prefix}" for a directory of that name.`,
  );
}

/** A command whose program may start with `~`. Its arguments stay as they are. */
export function expandHomeInProgram(words: string[]): string[] {
  return words.map((word, index) => (index === 0 ? expandHome(word) : word));
}

/** The working directory, under the name that the user's shell has for it. */
export function workingDirectory(): string {
  return asUserSpells(process.cwd());
}

/** Expands `~`, and resolves a relative path from `base`, which is by default the working directory. */
export function absolutePath(path: string, base?: string): string {
  const expanded = expandHome(path);
  if (isAbsolute(expanded)) return resolve(expanded);
  const start = base ?? workingDirectory();
  if (!leadsOutside(normalize(expanded))) return resolve(start, expanded);
  // To the system, `..` is the parent of a link's target, and not the directory that holds the link.
  return asUserSpells(resolve(targetOf(start) ?? start, expanded));
}

/** The same place as `realPath`, reached through $PWD, a link on the way to $PWD, or $HOME, if it is under one. */
export function asUserSpells(realPath: string): string {
  for (const { spelling, target } of knownDirectories()) {
    const rest = relative(target, realPath);
    if (!leadsOutside(rest)) return join(spelling, rest);
  }
  return realPath;
}

/** The directories that hold an absolute path, the nearest first. */
export function ancestorsOf(path: string): string[] {
  const ancestors: string[] = [];
  for (let end = path.lastIndexOf("/"); end > 0; end = path.lastIndexOf("/", end - 1))
    ancestors.push(path.slice(0, end));
  if (path !== "/") ancestors.push("/");
  return ancestors;
}

/** The one of `paths` that `path` is, or lies within. */
export function coveringPath(path: string, paths: { has(path: string): boolean }): string | undefined {
  return paths.has(path) ? path : ancestorsOf(path).find((directory) => paths.has(directory));
}

/** The directories that the user has a name for, each with the place that it leads to. The best come first. */
function* knownDirectories(): Generator<{ spelling: string; target: string }> {
  const { PWD = "", HOME = "" } = process.env;
  for (const spelling of [...withAncestors(PWD), HOME].filter((path) => isAbsolute(path))) {
    const target = targetOf(resolve(spelling));
    // Even without a link in it, $PWD settles the spelling of what is under it, so that `cd -P` has its effect.
    if (target !== undefined && (target !== spelling || spelling === PWD)) yield { spelling, target };
  }
}

function withAncestors(path: string): string[] {
  const parent = dirname(path);
  return parent === path ? [] : [path, ...withAncestors(parent)];
}

/** Nothing for a directory that is gone or closed to us. No path is then spelled through it. */
function targetOf(directory: string): string | undefined {
  try {
    return realpathSync.native(directory);
  } catch {
    return undefined;
  }
}

function leadsOutside(relativePath: string): boolean {
  return relativePath.split(sep)[0] === "..";
}

/** Node cannot look up other users, and a shell can. It gives `~name` back if there is no such user. */
function homeOf(user: string): string {
  // TILDE_PREFIX lets through nothing else that a shell would interpret.
  return execFileSync("/bin/sh", ["-c", `printf %s ~${user}`], { encoding: "utf8" });
}
