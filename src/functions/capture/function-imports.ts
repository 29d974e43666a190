// The modules that shipped functions load while they run, with an `import()` or a `require` of their own.
import type { Code, ModuleReference, PackedValue, Part } from "../payload.js";
import { type ImportScan, type LoaderNames, scanProgram } from "./import-scan.js";
import { parseWithScopes } from "./parser.js";

export interface FunctionImports {
  references: ModuleReference[];
  /** The kinds of call that may load a module which is not among `references`. */
  unknown: Set<"import" | "require">;
}

/** The `require` or the `import` of one file. */
type LoaderPart = Extract<Part, { kind: "require" | "importer" }>;

const MOST_REMEMBERED = 1000;
const scans = new Map<string, ImportScan>();

export function importsOfFunctions(parts: Part[]): FunctionImports {
  const found: FunctionImports = { references: [], unknown: new Set() };
  const heldInVariables = new Set<Part>();
  for (const part of parts) {
    if (part.kind !== "function") continue;
    const { code, variables } = part;
    const loaders = code.names.flatMap((name, at) => {
      const loader = loaderAt(variables[at], parts);
      return loader ? [{ name, loader }] : [];
    });
    for (const { name, loader } of loaders) {
      heldInVariables.add(loader);
      addImports(scanCode(code, name, loader), loader, found);
    }
    if (loaders.length === 0 && code.text.includes("createRequire")) found.unknown.add("require");
  }
  // Such a `require` is kept in an object, or in a variable that is assigned to.
  if (parts.some((part) => part.kind === "require" && !heldInVariables.has(part))) found.unknown.add("require");
  return found;
}

function loaderAt(value: PackedValue, parts: Part[]): LoaderPart | undefined {
  const part = typeof value === "object" && value !== null && "part" in value ? parts[value.part] : undefined;
  return part?.kind === "require" || part?.kind === "importer" ? part : undefined;
}

function addImports(scan: ImportScan, { from }: LoaderPart, found: FunctionImports): void {
  for (const { kind, specifier } of scan.imports) {
    if (kind !== "wasm") found.references.push({ by: kind === "require" ? "require" : "vite", specifier, from });
  }
  if (scan.hasUnknownImports) found.unknown.add("import");
  if (scan.hasUnknownRequires) found.unknown.add("require");
}

/** What a function loads through the variable `name`, and through any `require` that it makes for its own file. */
function scanCode({ text, isMethod }: Code, name: string, loader: LoaderPart): ImportScan {
  const key = `${loader.kind} ${name} ${text}`;
  let scan = scans.get(key);
  if (scan === undefined) {
    const expression = isMethod ? `({${text}})` : `(${text})`;
    const parsed = parseWithScopes(expression, "commonjs") ?? parseWithScopes(expression, "module");
    const names: LoaderNames = new Map([[name, loader.kind === "require" ? "require" : "dynamic"]]);
    scan = parsed
      ? scanProgram(parsed.program, names)
      : { imports: [], hasUnknownImports: true, hasUnknownRequires: true };
    if (scans.size >= MOST_REMEMBERED) scans.clear();
    scans.set(key, scan);
  }
  return scan;
}
