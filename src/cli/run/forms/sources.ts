// Cuts a command line at `:::` and its kin, into the command and the sources of its items.
import { invalidOption } from "../../../common/errors.js";
import { badInput } from "./limits.js";

export type Source = {
  /** For messages. */
  name: string;
  /** Whether it is paired with the source before it. */
  isLinked: boolean;
} & ({ kind: "words"; words: string[] } | { kind: "file"; path: string } | { kind: "stdin" });

const SEPARATOR = /^:{3,4}\+?$/;

export function splitLine(line: string[]): { words: string[]; sources: Source[] } {
  const words: string[] = [];
  const sections: { separator: string; words: string[] }[] = [];
  for (const word of line) {
    if (SEPARATOR.test(word)) sections.push({ separator: word, words: [] });
    else (sections.at(-1)?.words ?? words).push(word);
  }
  if (words.length === 0) throw invalidOption("command", line.join(" "), "Name a program before :::.");
  if (sections.length === 0) sections.push({ separator: "::::", words: ["-"] });

  const sources: Source[] = [];
  for (const section of sections) {
    const isLinked = section.separator.endsWith("+");
    if (section.separator.startsWith("::::")) sources.push(...fileSources(section.words, isLinked));
    else sources.push({ kind: "words", words: section.words, name: `list ${sources.length + 1}`, isLinked });
  }
  if (sources.filter(({ kind }) => kind === "stdin").length > 1) {
    throw badInput("Stdin can be only one of the lists, but - is there twice. Save it to a file, and name that.");
  }
  return { words, sources };
}

function fileSources(paths: string[], isLinked: boolean): Source[] {
  if (paths.length === 0) throw badInput("No file follows ::::. Name one, or - for stdin.");
  return paths.map((path) =>
    path === "-" ? { kind: "stdin", name: "stdin", isLinked } : { kind: "file", path, name: path, isLinked },
  );
}
