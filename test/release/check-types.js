// Compares dist/types with each release's types, member by member. Plain assignability would not do: it misses a
// dropped optional property and a narrowed method parameter, and it refuses an added error code.
import { readdirSync } from "node:fs";
import { join } from "node:path";
import ts from "typescript";

const root = join(import.meta.dirname, "../..");
const releases = readdirSync(import.meta.dirname).filter((name) => /^\d+\.\d+\.\d+$/.test(name));
const entries = { main: join(root, "dist/types/index.d.ts"), slurm: join(root, "dist/types/slurm.d.ts") };
const inReleases = (name) => releases.map((release) => join(import.meta.dirname, release, name));
const files = [
  ...Object.values(entries),
  ...inReleases("types.d.ts"),
  ...inReleases("usage.ts"),
  join(import.meta.dirname, "own-system.js"),
];
const program = ts.createProgram(files, {
  ...{ strict: true, noUncheckedIndexedAccess: true, allowJs: true, checkJs: true, noEmit: true, types: ["node"] },
  ...{
    module: ts.ModuleKind.NodeNext,
    target: ts.ScriptTarget.ES2023,
    lib: ["lib.es2023.d.ts", "lib.esnext.disposable.d.ts"],
  },
});
const checker = program.getTypeChecker();

/** The exported types that users write values of. Functions and classes show the direction of the others. */
const PASSED = /Options$|^(StageJob|StageOutput|StageRequest|RequestChanges|PartitionLimits)$/;
const opposite = { passed: "received", received: "passed" };
const isForeign = (symbol) =>
  symbol?.declarations?.some((node) => /node_modules\/(?!batchpool)/.test(node.getSourceFile().fileName));
const isOptional = (symbol) => Boolean(symbol.flags & ts.SymbolFlags.Optional);
const isObject = (type) => Boolean(type.flags & (ts.TypeFlags.Object | ts.TypeFlags.Intersection));
const isList = (type) => checker.isArrayType(type) || checker.isTupleType(type);
const membersOf = (type) => (type.isUnion() ? type.types : [type]);
const known = new Map();

/** What breaks when `before` becomes `now`, for a value that users have `passed` or `received`. */
function compare(before, now, direction) {
  // What depends on a type parameter cannot be compared here. usage.ts covers it.
  if (before === now || before.flags & ts.TypeFlags.Instantiable) return [];
  // A type parameter takes all that its constraint does.
  const constraint = direction === "passed" && now.isTypeParameter() && now.symbol.declarations?.[0]?.constraint;
  if (constraint) return compare(before, checker.getTypeFromTypeNode(constraint), direction);
  const key = `${before.id} ${now.id} ${direction}`;
  if (!known.has(key)) {
    known.set(key, []); // for types that contain themselves
    known.set(key, (before.isUnion() || now.isUnion() ? compareUnions : compareSingle)(before, now, direction));
  }
  return known.get(key);
}

function fewest(alternatives) {
  return alternatives.toSorted((a, b) => a.length - b.length)[0] ?? [" is gone"];
}

/** A choice of strings, such as the error codes, may grow in either direction, and never shrinks. */
function compareUnions(before, now, direction) {
  const [old, current] = [membersOf(before), membersOf(now)];
  const isChoice = old.some((type) => type.isStringLiteral());
  const alike = (type, others) =>
    others.some((other) => isObject(other) === isObject(type))
      ? others.filter((other) => isObject(other) === isObject(type))
      : others;
  const kept = direction === "passed" ? old : old.filter((type) => type.isStringLiteral() || isObject(type));
  const arriving = direction === "passed" ? [] : current.filter((type) => !(isChoice && type.isStringLiteral()));
  return [
    ...kept.flatMap((type) => fewest(alike(type, current).map((other) => compare(type, other, direction)))),
    ...arriving.flatMap((type) => fewest(alike(type, old).map((other) => compare(other, type, direction)))),
  ];
}

function compareSingle(before, now, direction) {
  const [from, to] = direction === "passed" ? [before, now] : [now, before];
  const changed = () => [`: ${checker.typeToString(before)} became ${checker.typeToString(now)}`];
  if (now.flags & ts.TypeFlags.Any) return changed();
  const isContainer = isList(before)
    ? isList(now)
    : isForeign(before.symbol) && before.target && before.target === now.target;
  if (isContainer) {
    const isReadonly = (type) => !type.getProperty("push");
    if (isList(before) && isReadonly(from) && !isReadonly(to)) return changed();
    const current = checker.getTypeArguments(now);
    return checker
      .getTypeArguments(before)
      .flatMap((type, index) => (current[index] ? compare(type, current[index], direction) : changed()));
  }
  const isMapped = before.objectFlags & ts.ObjectFlags.Mapped;
  if (!isObject(before) || !isObject(now) || isList(before) || (isForeign(before.symbol) && !isMapped)) {
    return checker.isTypeAssignableTo(from, to) ? [] : changed();
  }
  const index = before.getStringIndexType();
  return [
    ...compareProperties(before, now, direction),
    ...(index ? (now.getStringIndexType() ? compare(index, now.getStringIndexType(), direction) : changed()) : []),
    ...[ts.SignatureKind.Call, ts.SignatureKind.Construct].flatMap((kind) => {
      const current = checker.getSignaturesOfType(now, kind);
      return checker
        .getSignaturesOfType(before, kind)
        .flatMap((old) => fewest(current.map((each) => compareSignatures(old, each, direction))));
    }),
  ];
}

function compareProperties(before, now, direction) {
  // Users cannot name a key that is one of the package's own symbols.
  const isNameable = ({ name }) =>
    name !== "prototype" && (!name.startsWith("__@") || name.startsWith("__@asyncDispose"));
  const byName = (type) =>
    new Map(
      type
        .getProperties()
        .filter(isNameable)
        .map((symbol) => [symbol.name, symbol]),
    );
  const [old, current] = [byName(before), byName(now)];
  const problems = [];
  for (const [name, symbol] of old) {
    if (!current.has(name)) problems.push(`.${name} is gone`);
    else if (!isForeign(symbol)) {
      const inner = compare(checker.getTypeOfSymbol(symbol), checker.getTypeOfSymbol(current.get(name)), direction);
      problems.push(...inner.map((problem) => `.${name}${problem}`));
    }
  }
  // Only a future that batchpool has made is a dependency, so users pass none that lacks a new member.
  if (now.symbol?.name === "Future") return problems;
  for (const [name, symbol] of current) {
    if (direction === "passed" && !old.has(name) && !isOptional(symbol)) problems.push(`.${name} is new and required`);
  }
  return problems;
}

function compareSignatures(before, now, direction) {
  const problems = before.parameters.flatMap((parameter, index) => {
    if (!now.parameters[index]) return `(${parameter.name}) is gone`;
    const types = [parameter, now.parameters[index]].map((symbol) => checker.getTypeOfSymbol(symbol));
    return compare(...types, opposite[direction]).map((problem) => `(${parameter.name})${problem}`);
  });
  if (direction === "received" && now.minArgumentCount > before.minArgumentCount)
    problems.push(" needs more arguments");
  return [
    ...problems,
    ...compare(before.getReturnType(), now.getReturnType(), direction).map((problem) => `()${problem}`),
  ];
}

function exportsOf(module) {
  const resolve = (symbol) => (symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol);
  return new Map(checker.getExportsOfModule(module).map((symbol) => [symbol.name, resolve(symbol)]));
}

function compareExports(name, before, now) {
  if (!now) return [" is gone"];
  // `Cluster` is a class, but is exported only as a type.
  if (before.flags & ts.SymbolFlags.Value && name !== "Cluster") {
    return compare(checker.getTypeOfSymbol(before), checker.getTypeOfSymbol(now), "received");
  }
  const types = [before, now].map((symbol) => checker.getDeclaredTypeOfSymbol(symbol));
  return compare(...types, PASSED.test(name) ? "passed" : "received");
}

const moduleAt = (path) => checker.getSymbolAtLocation(program.getSourceFile(path));
const diagnostics = files.flatMap((path) => ts.getPreEmitDiagnostics(program, program.getSourceFile(path)));
const problems = diagnostics.map((each) => ts.formatDiagnostic(each, ts.createCompilerHost({})));
let count = 0;
for (const path of inReleases("types.d.ts")) {
  for (const [entry, namespace] of exportsOf(moduleAt(path))) {
    const current = exportsOf(moduleAt(entries[entry]));
    for (const [name, symbol] of exportsOf(namespace)) {
      problems.push(...compareExports(name, symbol, current.get(name)).map((problem) => name + problem));
      count++;
    }
  }
}
for (const problem of new Set(problems)) console.error(problem);
console.log(`Compared ${count} exports with ${releases.join(", ")}: ${new Set(problems).size} problems.`);
if (problems.length > 0 || count === 0) process.exitCode = 1;
