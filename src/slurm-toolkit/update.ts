import { invalidOption } from "../common/errors.js";
import { groupBy } from "../common/group.js";
import { excludedBy, type GivenOption } from "./sbatch-options.js";
import { quoteWord } from "./words.js";
import { componentsOf, withChanges, type RequestChanges } from "./changes.js";
import type { Line, PlacedWord } from "./header.js";
import { readScript, type ReadComponent } from "./parse.js";
import { fieldOf, toOptions, toRequest, type OptionValue, type OptionValues, type ScriptRequest } from "./request.js";

/** Options with their new values. One without a value is to go. */
type Differences = Map<string, OptionValue | undefined>;

interface Edit {
  start: number;
  end: number;
  text: string;
}

/** The directives that make a request, one to a line. */
export function formatDirectives(request: ScriptRequest): string[] {
  return componentsOf(request).flatMap((component, index) => [
    ...(index > 0 ? ["#SBATCH hetjob"] : []),
    ...[...toOptions(withChanges({}, component))].map(([name, value]) => `#SBATCH ${spell(name, value)}`),
  ]);
}

/** The script with these fields of its request changed, and every other byte kept. */
export function updateJobScript(text: string, changes: RequestChanges): string {
  return componentsOf(changes).reduce(updateComponent, text);
}

function updateComponent(text: string, changes: RequestChanges, index: number): string {
  const { components, lines } = readScript(text);
  const component = components[index];
  const append = ({ lastLine }: ReadComponent, directives: string[]): Edit =>
    insertion(text, lastLine ?? (lines[0]?.text.startsWith("#!") ? lines[0] : undefined), directives);
  if (!component) {
    const separators = components.slice(-1).map((last) => append(last, ["hetjob"]));
    return updateComponent(applyEdits(text, separators), changes, index);
  }

  const wanted = differences(toRequest(component.values), changes);
  const { edits, unplaced } = editsInPlace(text, component, wanted);
  const updated = applyEdits(text, unplaced.length > 0 ? [...edits, append(component, unplaced)] : edits);

  const result = normalised(readScript(updated).components[index]?.values);
  for (const [name, value] of wanted) {
    if (result.get(name) === value) continue;
    const fix = `--${name} comes from a #PBS or #BSUB line, or from an earlier component. Change it there.`;
    throw invalidOption(fieldOf(name) ?? `other.${name}`, value, fix);
  }
  return updated;
}

const normalised = (values: OptionValues = new Map()): OptionValues => toOptions(toRequest(values));

function differences(request: ScriptRequest, changes: RequestChanges): Differences {
  const before = toOptions(request);
  const after = normalised(toOptions(withChanges(request, changes)));
  const set = toOptions(withChanges({}, changes));
  for (const [name, value] of set) {
    for (const rival of excludedBy(name)) {
      if (set.has(rival)) throw invalidOption(fieldOf(name) ?? name, value, `--${name} excludes --${rival}: set one.`);
      after.delete(rival);
    }
  }
  const names = [...before.keys(), ...after.keys()].filter((name) => before.get(name) !== after.get(name));
  return new Map(names.map((name) => [name, after.get(name)]));
}

/** A new value goes where its option last stood, or else where an option that it excludes did. */
function editsInPlace(
  text: string,
  component: ReadComponent,
  wanted: Differences,
): { edits: Edit[]; unplaced: string[] } {
  const { given, words } = component;
  const lastOf = new Map(given.map((option) => [option.name, option]));
  const successors = new Map<GivenOption, [string, OptionValue]>();
  const unplaced: string[] = [];
  for (const [name, value] of wanted) {
    if (value === undefined) continue;
    const places = [name, ...excludedBy(name)].map((each) => lastOf.get(each));
    const place = places.find((option) => option && wanted.has(option.name) && !successors.has(option));
    if (place) successors.set(place, [name, value]);
    else unplaced.push(spell(name, value));
  }
  // An overridden value can stay, but mail types add up.
  const isDropped = ({ name }: GivenOption): boolean =>
    wanted.has(name) && (wanted.get(name) === undefined || name === "mail-type");

  const rewritten = new Map<PlacedWord | undefined, string>();
  for (const [first, bundle] of groupBy(given, (option) => option.first)) {
    if (!bundle.some((option) => successors.has(option) || isDropped(option))) continue;
    const option = bundle.at(-1) as GivenOption;
    const [name, value] = successors.get(option) ?? [];
    const lastWord = words[option.last] as PlacedWord;
    if (bundle.length === 1 && name === option.name && option.value && value && value !== true) {
      rewritten.set(lastWord, lastWord.text.slice(0, -option.value.length) + quoteWord(value));
      continue;
    }
    const spelled = bundle.flatMap((each) => {
      const successor = successors.get(each);
      return successor ? spell(...successor) : isDropped(each) ? [] : spell(each.name, each.value ?? true);
    });
    rewritten.set(lastWord, "").set(words[first], spelled.join(" "));
  }
  return { edits: wordEdits(text, words, rewritten), unplaced };
}

/** A word goes with the blanks before it, and a directive that is left with nothing goes whole. */
function wordEdits(text: string, words: PlacedWord[], rewritten: Map<PlacedWord | undefined, string>): Edit[] {
  return [...groupBy(words, (word) => word.line)].flatMap(([line, onLine]) => {
    const before = text.slice(line.start, onLine[0]?.start);
    const after = text.slice(onLine.at(-1)?.end, line.next);
    if (onLine.every((word) => rewritten.get(word) === "") && /^#[A-Z]+\s*$/.test(before + after)) {
      return [{ start: line.start, end: line.next, text: "" }];
    }
    return onLine.flatMap((word, index) => {
      const replacement = rewritten.get(word);
      if (replacement === undefined) return [];
      const gapStart = onLine[index - 1]?.end ?? line.start + before.trimEnd().length;
      return [{ start: replacement === "" ? gapStart : word.start, end: word.end, text: replacement }];
    });
  });
}

function insertion(text: string, after: Line | undefined, directives: string[]): Edit {
  const ending = /\r?\n/.exec(text)?.[0] ?? (text.includes("\r") ? "\r" : "\n");
  const at = after?.next ?? (text.startsWith("\uFEFF") ? 1 : 0);
  const isUnterminated = after !== undefined && after.start + after.text.length === after.next;
  const lines = directives.map((words) => (isUnterminated ? `${ending}#SBATCH ${words}` : `#SBATCH ${words}${ending}`));
  return { start: at, end: at, text: lines.join("") };
}

/** The edits are in order, and do not overlap. */
function applyEdits(text: string, edits: Edit[]): string {
  const pieces = edits.map((edit, index) => text.slice(edits[index - 1]?.end ?? 0, edit.start) + edit.text);
  return pieces.join("") + text.slice(edits.at(-1)?.end ?? 0);
}

function spell(name: string, value: OptionValue): string {
  return value === true ? `--${name}` : `--${name}=${quoteWord(value)}`;
}
