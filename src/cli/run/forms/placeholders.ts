// The syntax of placeholders: finds them in a word, and says what each takes from a value.
import { badInput } from "./limits.js";

/** What a placeholder takes from a path, by the signs that end it. */
export const PATH_PARTS = {
  "": (path: string): string => path,
  ".": withoutExtension,
  "/": fileNameOf,
  "//": directoryOf,
  "/.": (path: string): string => withoutExtension(fileNameOf(path)),
};

type PathPart = keyof typeof PATH_PARTS;

export type Placeholder = { written: string } & (
  | { kind: "number" }
  | { kind: "item"; part: PathPart }
  /** `position` counts from 1, or from the end if it is negative. */
  | { kind: "column"; part: PathPart; position: number }
);

/** Plain text, or a placeholder. */
export type Piece = string | Placeholder;

/** Braces after a `$` are the shell's own, except for `${}`, which means nothing to a shell. */
const BRACES = /(\{\}|(?<!\$)\{[^{}]+\})/;
const POSITION = /^(-?\d+)\s*$/;
/** Parallel's job slot, its Perl expressions, and its numbered `{#}`. */
const LACKING_FORM = /(?<!\$)\{(?:(?:-?\d+\s*)?%|-?\d+\s*#|=(?:(?!\{=).)*?=)\}/s;
const LOOKS_LIKE_NAME = /(?<![$%@]|\\[a-z]+)\{(\p{L}(?:[\p{L}\p{N}_. -]*[\p{L}\p{N}_])?)(?:\.|\/|\/\/|\/\.)?\}/giu;
const AWK_STATEMENT = /^(print|printf|next|exit|getline)\b/;

/** `names` are the columns' names, in order. Whatever is in `literals` stays text. */
export function piecesOf(word: string, names: string[], literals: string[] = []): Piece[] {
  return word
    .split(BRACES)
    .map((text, index) => {
      const isInBraces = index % 2 === 1;
      return isInBraces && !literals.includes(text) ? (placeholderOf(text, names) ?? text) : text;
    })
    .filter((piece) => piece !== "");
}

export function isPlaceholder(piece: Piece): piece is Placeholder {
  return typeof piece !== "string";
}

function placeholderOf(written: string, names: string[]): Placeholder | undefined {
  const inside = written.slice(1, -1);
  if (inside === "#") return { written, kind: "number" };
  for (const part of Object.keys(PATH_PARTS) as PathPart[]) {
    if (!inside.endsWith(part)) continue;
    const column = inside.slice(0, inside.length - part.length);
    if (column === "") return { written, kind: "item", part };
    const position = names.includes(column) ? names.indexOf(column) + 1 : Number(POSITION.exec(column)?.[1] ?? 0);
    if (position !== 0) return { written, kind: "column", part, position };
  }
  return undefined;
}

export function refuseLackingForms(text: string): void {
  const form = LACKING_FORM.exec(text)?.[0];
  if (form === undefined) return;
  const nextStep = form.startsWith("{=")
    ? "Use {.}, {/}, {//} or {/.}, or work out the value in a script."
    : "{#} is a number that no other command of the run has. To give each command a GPU, use --task-gpus.";
  throw badInput(`\`batchpool run\` lacks GNU parallel's ${form}. ${nextStep}`);
}

/** The first `{name}` that no column has. Awk's `{print}`, curl's `%{name}` and `\p{Name}` are not meant as columns. */
export function unknownNameIn(text: string, names: string[]): string | undefined {
  for (const [written, name = ""] of text.matchAll(LOOKS_LIKE_NAME)) {
    if (!placeholderOf(written, names) && !AWK_STATEMENT.test(name)) return written;
  }
  return undefined;
}

// Node's `path` differs from parallel for `.profile`, `dir/` and `a//b`.

function withoutExtension(path: string): string {
  return path.replace(/\.[^/.]*$/, "");
}

function fileNameOf(path: string): string {
  return path.slice(path.lastIndexOf("/") + 1);
}

function directoryOf(path: string): string {
  const segments = path.split("/");
  const fileAt = segments.findLastIndex((segment) => segment !== "");
  const parentAt = segments.findLastIndex((segment, at) => segment !== "" && at < fileAt);
  if (parentAt >= 0) return segments.slice(0, parentAt + 1).join("/");
  return path.startsWith("/") ? "/" : ".";
}
