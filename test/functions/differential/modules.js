// Fragments of programs that import modules of their own. program.js describes a fragment.

/**
 * Writes a module, and imports it into the driver in one of the ways that the two formats allow. `body` declares the
 * exports as variables. Code that assigns to the export `x` writes `SET.x`. `use(name)` is how the driver names one.
 */
function moduleOf(random, { isCommonJs }, body, names) {
  const isLibraryCommonJs = isCommonJs || random.chance(0.4);
  const extension = isLibraryCommonJs ? "cjs" : "mjs";
  const order = random.shuffled(names);
  const assignments = order.map((name) => `exports.${name} = ${name};`).join(" ");
  const text = isLibraryCommonJs
    ? `${body.replaceAll("SET.", "module.exports.")}\n${random.pick([`module.exports = { ${order} };`, assignments])}`
    : `${body.replaceAll("SET.", "")}\nexport { ${order} };`;
  const files = { [`lib@.${extension}`]: text };
  let specifier = `"./lib@.${extension}"`;
  if (random.chance(0.2)) {
    files[`index@.${extension}`] = isLibraryCommonJs
      ? `module.exports = require(${specifier});`
      : `export * from ${specifier};`;
    specifier = `"./index@.${extension}"`;
  }

  let imports = `import * as lib@ from ${specifier};`;
  if (isCommonJs) imports = `const lib@ = require(${specifier});`;
  else if (isLibraryCommonJs) imports = `import lib@ from ${specifier};`;
  const isNamed = random.chance(0.6) && (isCommonJs || !isLibraryCommonJs);
  if (isNamed)
    imports += isCommonJs ? `const { ${names} } = require(${specifier});` : `import { ${names} } from ${specifier};`;
  const load = isLibraryCommonJs ? `require(${specifier})` : `await import(${specifier})`;
  return { files, imports, load, isLibraryCommonJs, use: (name) => (isNamed ? name : `lib@.${name}`) };
}

/** A mutable export holds a function that has another name too, or none. */
function mutableExport(random, driver) {
  const body = `const GAIN = ${random.int(1, 5)};
    function relu@(x) { return GAIN * Math.max(0, x) }
    const square@ = (x) => GAIN * x * x;
    const scale = (k) => (x) => GAIN * k * x;
    let activation@ = ${random.pick(["relu@", "square@", "(x) => GAIN - x", "scale(7)"])};
    function use@(fn) { SET.activation@ = fn }
    function rescale@(k) { SET.activation@ = scale(k) }`;
  const library = moduleOf(random, driver, body, ["activation@", "relu@", "square@", "use@", "rescale@"]);
  const { use } = library;
  const changes = [
    "",
    `${use("use@")}(${use("square@")});`,
    `${use("use@")}(${use("relu@")});`,
    `${use("rescale@")}(3);`,
    ...(library.isLibraryCommonJs ? ["lib@.activation@ = lib@.square@;"] : []),
  ];
  const chosen = random.pick([use("square@"), use("relu@"), "lib@.activation@"]);
  return {
    ...library,
    setUp: `${random.pick(changes)} const chosen@ = ${chosen};`,
    probe: "[-3, 4].map(chosen@)",
    task: "chosen@",
  };
}

const MEMBERS = [
  "Symbol('NAME')",
  "Symbol()",
  "{ name: 'NAME' }",
  "{}",
  "Object.freeze(['NAME'])",
  "{ name: 'NAME', convert: (x) => x * 2 }",
  "new Kind('NAME')",
  "() => 'NAME'",
  "new Map([['NAME', 1]])",
];

/** A value of a module's is kept by the driver, and is then compared by identity. */
function importedIdentity(random, driver) {
  const member = random.pick(MEMBERS);
  const members = ["A", "B", "C"].map((name) => `${name}: ${member.replace("NAME", name)}`);
  const body = `class Kind { constructor(name) { this.name = name } }
    const Mode@ = ${random.pick(["Object.freeze", ""])}({ ${members} });
    const COSTS = new Map([[Mode@.A, 1], [Mode@.B, 2], [Mode@.C, 3]]);
    const NONE = ${member};
    const none@ = () => NONE;
    const kind@ = () => new Kind("made");
    function solve@(mode) {
      switch (mode) { case NONE: return "none"; case Mode@.B: return "b" }
      return [COSTS.get(mode), mode instanceof Kind];
    }`;
  const library = moduleOf(random, driver, body, ["Mode@", "none@", "kind@", "solve@"]);
  const { use } = library;
  const ofEnum = () => `${use("Mode@")}.${random.pick(["A", "B", "C"])}`;
  const value = random.pick([ofEnum(), ofEnum(), ofEnum(), `${use("none@")}()`, `${use("kind@")}()`]);
  const [holder, path] = random.pick([
    [value, "kept@"],
    [`{ run: { modes: [${value}] } }`, "kept@.run.modes[0]"],
    [`new Map([[${value}, 1]])`, "[...kept@.keys()][0]"],
    [`new (class { mode = ${value} })()`, "kept@.mode"],
    [`((mode) => () => mode)(${value})`, "kept@()"],
  ]);
  const probes = [`${use("solve@")}(${path})`, `${path} === ${ofEnum()}`, `${path} === ${use("none@")}()`];
  return { ...library, setUp: `const kept@ = ${holder};`, probe: `[${random.some(probes, 1, 2)}]` };
}

/** A constant of the driver's takes the value that a mutable export has at that moment. */
function valueOfExport(random, driver) {
  const [first, second] = random.pick([
    ["'low'", "'high'"],
    ["Math.sqrt(4)", "3"],
    ["{ steps: 1 }", "{ steps: 2 }"],
    ["[1]", "[1, 2]"],
  ]);
  const body = `let level@ = ${first}; function change@(value) { SET.level@ = value }`;
  const library = moduleOf(random, driver, body, ["level@", "change@"]);
  const take = random.pick([`{ level@: taken@ } = ${library.load}`, `taken@ = (${library.load}).level@`]);
  const change = random.chance(0.7) ? `lib@.change@(${second});` : "";
  return { ...library, setUp: `${change} const ${take};`, probe: "taken@", awaits: !library.isLibraryCommonJs };
}

/** A module has a setting, a counter and a cache. Only a change of the setting may be warned of. */
function moduleState(random, driver) {
  const body = `let tolerance@ = ${random.pick(["1", "Number('1')"])}, calls = 0;
    const cache = new Map(), options@ = { steps: 10 };
    const setTolerance@ = (value) => { tolerance@ = value };
    function solve@(x) {
      calls++;
      if (!cache.has(x)) cache.set(x, x * x);
      return cache.get(x) * tolerance@ + options@.steps;
    }`;
  const library = moduleOf(random, driver, body, ["options@", "setTolerance@", "solve@"]);
  const { use } = library;
  const solve = `${use("solve@")}(3)`;
  const setTolerance = `${use("setTolerance@")}(5)`;
  const variant = random.pick([
    { setUp: "", probe: solve },
    { setUp: `${solve};`, probe: solve },
    { setUp: `${setTolerance};`, probe: `(${setTolerance}, ${solve})` },
    { setUp: `${setTolerance};`, probe: solve, isDoubtful: true },
    { setUp: `${use("options@")}.steps = 20;`, probe: solve, isDoubtful: true },
  ]);
  return { ...library, ...variant };
}

/** Each with its weight. */
export const MODULE_FRAGMENTS = [
  [mutableExport, 5],
  [importedIdentity, 7],
  [valueOfExport, 3],
  [moduleState, 3],
];
