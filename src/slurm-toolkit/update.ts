import { invalidOption } from "../common/errors.js";
import { groupBy } from "../common/group.js";
import { excludedBy, type GivenOption } from "./sbatch-options.js";
import { quoteWord } from "./words.js";
import { componentsOf, withChanges, type RequestChanges } from "./changes.js";
import type { ScriptLine, PlacedWord } from "./header.js";
import { readScript, type ParsedComponent } from "./parse.js";
import { fieldOf, toOptions, toRequest, type OptionValue, type OptionValues, type ScriptRequest } from "./request.js";

/** The options that change, with their new values. Undefined means that the option is removed. */
type Differences = Map<string, OptionValue | undefined>;

interface NewOption {
  name: string;
  value: OptionValue;
}

interface TextEdit {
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
  const shebang = lines[0]?.text.startsWith("#!") ? lines[0] : undefined;
  const append = ({ lastLine }: ParsedComponent, directives: string[]): TextEdit =>
    insertion(text, lastLine ?? shebang, directives);
  if (!component) {
    // The script lacks this component, so an empty one is added first.
    const separators = components.slice(-1).map((last) => append(last, ["hetjob"]));
    return updateComponent(applyEdits(text, separators), changes, index);
  }

  const wanted = differences(toRequest(component.values), changes);
  const { edits, unplaced } = editsInPlace(text, component, wanted);
  if (unplaced.length > 0) edits.push(append(component, unplaced));
  const updated = applyEdits(text, edits);

  // Reading the result shows whether something outside this component's directives overrides the change.
  const result = normalised(readScript(updated).components[index]?.values);
  for (const [name, value] of wanted) {
    if (result.get(name) === value) continue;
    const fix = `--${name} comes from a #PBS or #BSUB line, or from an earlier component. Change it there.`;
    throw invalidOption(fieldOf(name) ?? `other.${name}`, value, fix);
  }
  return updated;
}

/** Spells every value in one fixed way, so that `1024M` and `1G` compare as equal. */
function normalised(values: OptionValues = new Map()): OptionValues {
  return toOptions(toRequest(values));
}

function differences(request: ScriptRequest, changes: RequestChanges): Differences {
  const before = toOptions(request);
  const after = normalised(toOptions(withChanges(request, changes)));
  const requested = toOptions(withChanges({}, changes));
  for (const [name, value] of requested) {
    for (const rival of excludedBy(name)) {
      if (requested.has(rival)) {
        throw invalidOption(fieldOf(name) ?? name, value, `--${name} excludes --${rival}: set one.`);
      }
      after.delete(rival);
    }
  }
  const names = [...before.keys(), ...after.keys()].filter((name) => before.get(name) !== after.get(name));
  return new Map(names.map((name) => [name, after.get(name)]));
}

/** Edits the directives that exist. `unplaced` has the options, spelled out, that need new directives. */
function editsInPlace(
  text: string,
  { given, words }: ParsedComponent,
  wanted: Differences,
): { edits: TextEdit[]; unplaced: string[] } {
  const { replacements, unplaced } = placeOptions(given, wanted);
  // An earlier repeat of a changed option can stay, since the last one wins. But repeats of --mail-type add up.
  const isDropped = ({ name }: GivenOption): boolean =>
    wanted.has(name) && (wanted.get(name) === undefined || name === "mail-type");
  const respell = (option: GivenOption): string[] => {
    const replacement = replacements.get(option);
    if (replacement) return [spell(replacement.name, replacement.value)];
    return isDropped(option) ? [] : [spell(option.name, option.value ?? true)];
  };

  const newTexts = new Map<PlacedWord, string>();
  // Short options that share a word, as in `-Hc2`, are rewritten together.
  for (const [first, bundle] of groupBy(given, (option) => option.first)) {
    if (!bundle.some((option) => replacements.has(option) || isDropped(option))) continue;
    const option = bundle.at(-1) as GivenOption;
    const firstWord = words[first] as PlacedWord;
    const lastWord = words[option.last] as PlacedWord;
    const replacement = replacements.get(option);
    const newValue = replacement?.name === option.name ? replacement.value : undefined;
    if (bundle.length === 1 && option.value && newValue && newValue !== true) {
      // Only the value changes, so the option keeps the spelling that the user gave it.
      newTexts.set(lastWord, lastWord.text.slice(0, -option.value.length) + quoteWord(newValue));
    } else {
      newTexts.set(lastWord, "");
      newTexts.set(firstWord, bundle.flatMap(respell).join(" "));
    }
  }
  return { edits: wordEdits(text, words, newTexts), unplaced };
}

/** A new value goes where its option last stood, or else where an option that it excludes stood. */
function placeOptions(
  given: GivenOption[],
  wanted: Differences,
): { replacements: Map<GivenOption, NewOption>; unplaced: string[] } {
  const lastByName = new Map(given.map((option) => [option.name, option]));
  const replacements = new Map<GivenOption, NewOption>();
  const unplaced: string[] = [];
  for (const [name, value] of wanted) {
    if (value === undefined) continue;
    const places = [name, ...excludedBy(name)].flatMap((each) => lastByName.get(each) ?? []);
    const place = places.find((option) => wanted.has(option.name) && !replacements.has(option));
    if (place) replacements.set(place, { name, value });
    else unplaced.push(spell(name, value));
  }
  return { replacements, unplaced };
}

/**
 * An empty new text removes the word, with the blanks before it. A directive that has nothing left, not even a comment,
 * is removed whole.
 */
function wordEdits(text: string, words: PlacedWord[], newTexts: Map<PlacedWord, string>): TextEdit[] {
  return [...groupBy(words, (word) => word.line)].flatMap(([line, onLine]) => {
    const before = text.slice(line.start, onLine[0]?.start);
    const after = text.slice(onLine.at(-1)?.end, line.next);
    if (onLine.every((word) => newTexts.get(word) === "") && /^#[A-Z]+\s*$/.test(before + after)) {
      return [{ start: line.start, end: line.next, text: "" }];
    }
    return onLine.flatMap((word, index) => {
      const replacement = newTexts.get(word);
      if (replacement === undefined) return [];
      const gapStart = onLine[index - 1]?.end ?? line.start + before.trimEnd().length;
      return [{ start: replacement === "" ? gapStart : word.start, end: word.end, text: replacement }];
    });
  });
}

/** Adds directives after a line, or else at the start of the script. They get the script's own line endings. */
function insertion(text: string, after: ScriptLine | undefined, directives: string[]): TextEdit {
  const ending = /\r?\n/.exec(text)?.[0] ?? (text.includes("\r") ? "\r" : "\n");
  const at = after?.next ?? (text.startsWith("\uFEFF") ? 1 : 0);
  const isUnterminated = after !== undefined && after.start + after.text.length === after.next;
  const lines = directives.map((words) => (isUnterminated ? `${ending}#SBATCH ${words}` : `#SBATCH ${words}${ending}`));
  return { start: at, end: at, text: lines.join("") };
}

/** The edits must be in order, and must not overlap. */
function applyEdits(text: string, edits: TextEdit[]): string {
  const pieces = edits.map((edit, index) => text.slice(edits[index - 1]?.end ?? 0, edit.start) + edit.text);
  return pieces.join("") + text.slice(edits.at(-1)?.end ?? 0);
}

function spell(name: string, value: OptionValue): string {
  return value === true ? `--${name}` : `--${name}=${quoteWord(value)}`;
}
