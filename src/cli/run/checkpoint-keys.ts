// What the results in a checkpoint of `batchpool run` belong to. The fingerprint and the keys are part of its format.
import { readFileSync, statSync, type Stats } from "node:fs";
import { FINGERPRINT_VERSION, type Fingerprint } from "../../client/checkpoint/fingerprint.js";
import type { CheckpointRequest, RunFingerprint } from "../../client/checkpoint/checkpoint.js";
import { digest, itemKey } from "../../client/checkpoint/item-key.js";
import type { CheckpointKeys } from "../../client/checkpoint/map-checkpoint.js";
import { looksLikeProgram, wordsOfCommand } from "../../client/pipeline/command-words.js";
import { digestOfLargeProgram, pathsOf } from "../../client/pipeline/programs.js";
import { codeOf } from "../../common/errors.js";
import { countOf } from "../../common/figures.js";
import { notify } from "../../common/notify.js";
import { workingDirectory } from "../../common/paths.js";
import { storageFailed } from "../../host/files.js";
import { findProgram } from "../../host/find-program.js";
import { commandInVersion1, lineFingerprintInVersion1 } from "./checkpoint-version-1.js";
import type { RunCommand } from "./commands.js";
import { CommandTemplate, type TemplateSpec } from "./forms/template.js";

const MAX_KNOWN_DIGESTS = 1000;

export class CommandKeys implements CheckpointKeys<RunCommand> {
  readonly fingerprint: RunFingerprint;
  readonly #request: CheckpointRequest;
  readonly #spec: TemplateSpec;
  readonly #template: CommandTemplate;
  readonly #cwd = workingDirectory();
  /** The words of the template that are executed. The fingerprint covers those, so the keys need not. */
  readonly #executedByAll: Set<string>;
  /** When an earlier run last wrote to the checkpoint. */
  readonly #savedAt: number;
  readonly #knownDigests = new Map<string, string>();
  #changedFiles?: { first: string; count: number };

  /** `ranks` is from `keyOfRanks`. */
  constructor(request: CheckpointRequest, spec: TemplateSpec, ranks: number[] = []) {
    this.#request = request;
    this.#spec = spec;
    this.#template = new CommandTemplate(spec);
    this.#savedAt = statsOf(request.path)?.mtimeMs ?? Infinity;
    const { searched, scripts, executed, others } = wordsOfCommand(spec.words);
    this.#executedByAll = new Set(executed);
    const scriptsOnPath = searched
      .filter((name) => scripts.includes(name))
      .flatMap((name) => findProgram(name, process.env.PATH, this.#cwd) ?? []);
    const programs = others.filter((word) => looksLikeProgram(this.#pathOf(word)));
    const digests = this.#digestsOf([...scripts, ...scriptsOnPath, ...programs]);
    const args = ranks.join();
    const inVersion1 = (): Fingerprint => withArgs(lineFingerprintInVersion1(spec.words), args);
    const code = itemKey(spec.words);
    this.fingerprint = {
      version: FINGERPRINT_VERSION,
      code,
      captured: "",
      args,
      modules: {},
      scripts: digests,
      inVersion1,
    };
  }

  /**
   * The item's values, and whatever else makes its command what it is, apart from the template's words. A file that only
   * has a script's ending is left out: the command may write it, and must not then be run a second time.
   */
  keyOf({ item, line }: RunCommand): string {
    const { names, literals } = this.#spec;
    const executed = wordsOfCommand(line).executed.filter((word) => !this.#executedByAll.has(word));
    const scripts = Object.values(this.#digestsOf(executed));
    const usesNumber = !isSameLine(line, this.#template.commandFor({ ...item, number: item.number + 1 }));
    // Equal keys get their results in turn, so a replicate in a rerun would get the result of one that is left out.
    const needsNumber = usesNumber || item.replicate !== undefined;
    const isPlain = !needsNumber && [scripts, names, literals].every((list) => list.length === 0);
    return itemKey(isPlain ? item.values : [item.values, needsNumber ? item.number : 0, scripts, names, literals]);
  }

  /** The same words may have made another command then, since more of them are placeholders now. */
  olderKeysOf(commands: readonly RunCommand[]): (string | undefined)[] {
    return commands.map(({ item: { values, replicate }, line }) => {
      if (replicate !== undefined) return undefined;
      const isSame = this.#request.reuse || isSameLine(line, commandInVersion1(this.#spec.words, values));
      return isSame ? itemKey(values) : undefined;
    });
  }

  onResumed({ item }: RunCommand): void {
    const changed = item.values.find((value) => {
      const stats = statsOf(value);
      return stats?.isFile() && stats.mtimeMs > this.#savedAt;
    });
    if (changed === undefined) return;
    this.#changedFiles ??= { first: changed, count: 0 };
    this.#changedFiles.count++;
  }

  /** Such an item is not run again, because nothing tells whether its command reads the file, or changes it in place. */
  warnOfChangedFiles(): void {
    if (this.#changedFiles === undefined) return;
    const { first, count } = this.#changedFiles;
    notify(
      `The output of ${countOf(count, "item")} came from the checkpoint although the item's file has changed since, ` +
        `as ${first} has. It may be out of date. To follow files, use --inputs in place of --checkpoint.`,
    );
  }

  /** By word. Those that name no file are left out. */
  #digestsOf(words: string[]): Record<string, string> {
    const digests = new Map<string, string>();
    for (const word of words) {
      const path = this.#pathOf(word);
      const stats = statsOf(path);
      if (stats?.isFile()) digests.set(word, this.#digestOf(path, stats));
    }
    return Object.fromEntries(digests);
  }

  /** Many items may name the same few programs, so those are not read again while they are unchanged. */
  #digestOf(path: string, stats: Stats): string {
    const version = `${stats.ino} ${stats.size} ${stats.ctimeMs} ${path}`;
    if (this.#knownDigests.size >= MAX_KNOWN_DIGESTS) this.#knownDigests.clear();
    const known = this.#knownDigests.get(version) ?? digestOfScript(path, stats);
    this.#knownDigests.set(version, known);
    return known;
  }

  #pathOf(word: string): string {
    return pathsOf([word], this.#cwd)[0]!;
  }
}

/** No checkpoint of version 1 is of MPI commands, so such a one must not match. */
function withArgs(fingerprint: Fingerprint, args: string): Fingerprint {
  return { ...fingerprint, args: fingerprint.args + args };
}

function digestOfScript(path: string, { size, mtimeMs }: Stats): string {
  try {
    return digestOfLargeProgram({ size, modifiedAt: mtimeMs }) ?? digest(readFileSync(path));
  } catch (cause) {
    // A program may be one that can be run but not read.
    if (codeOf(cause) === "EACCES") return `${size} ${mtimeMs}`;
    throw storageFailed("read", path, cause);
  }
}

function statsOf(path: string): Stats | undefined {
  try {
    return statSync(path, { throwIfNoEntry: false });
  } catch {
    // Most items are no paths at all, and may be too long to be one.
    return undefined;
  }
}

function isSameLine(a: string[], b: string[]): boolean {
  return a.length === b.length && a.every((word, at) => word === b[at]);
}
