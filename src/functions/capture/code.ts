import { type Code, IMPORTER } from "../payload.js";
import { inSource, type Syntax, type Use } from "./syntax.js";

export interface Bound {
  name: string;
  use: Use;
  isBoxed: boolean;
}

/** The source as a runner compiles it, given the variables that travel with it. */
export function codeOfFunction(syntax: Syntax, variables: Bound[], isStrict: boolean): Code {
  const edits = [...syntax.edits];
  for (const { name, use, isBoxed } of variables) {
    if (use === syntax.ownName?.use) edits.push({ range: syntax.ownName.range, text: "" });
    if (!isBoxed) continue;
    for (const [end, isShorthand] of use.places) {
      edits.push({ range: [end, end], text: isShorthand ? `:${name}.value` : ".value" });
    }
  }
  let text = "";
  let done = 0;
  for (const edit of edits.sort((a, b) => a.range[0] - b.range[0])) {
    const [start, end] = inSource(edit.range);
    const blank = syntax.source.slice(start, end).replaceAll(/./g, " ");
    text += syntax.source.slice(done, start) + edit.text + blank.replace(RegExp(`^ {0,${edit.text.length}}`), "");
    done = end;
  }
  return {
    id: syntax.id,
    text: text + syntax.source.slice(done),
    isMethod: syntax.form === "method",
    isStrict: isStrict && !syntax.isSloppy,
    names: [...variables.map(({ name }) => name), ...(syntax.imports ? [IMPORTER] : [])],
    early: variables.flatMap(({ use }, index) => (use.isEarly ? [index] : [])),
  };
}
