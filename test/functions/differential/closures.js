// Fragments of programs that need no module. program.js describes a fragment.

const ARROWS = [
  "(x) => x * this.k",
  "(x = 1, ...rest) => x * this.k + rest.length",
  "(x) => [x].map((y) => y * this.k)[0]",
  "(x) => this.scaled(x)",
  "(x) => x + this.twice",
  "(x) => (this.k += x)",
  "(x) => { const { k } = this; return k * x }",
  "(x) => { try { return x * this.k } finally { this.calls++ } }",
];

/** Arrow functions are made by several instances, and end up with others. */
function arrowThis(random) {
  const arrow = () => random.pick(ARROWS);
  const instance = () => `sims@[${random.int(0, 2)}]`;
  const ways = [
    () => `${instance()}.field`,
    () => `${instance()}.made`,
    () => `${instance()}.make()`,
    () => `${instance()}.nested()()`,
    () => `${instance()}.getter`,
    () => `${instance()}.steps().next().value`,
    () => `sims@[0].make.call(${instance()})`,
    () => `Sim@.makeStatic()`,
    () => `({ k: 11, twice: 22, calls: 0, scaled(x) { return x }, make() { return ${arrow()} } }).make()`,
  ];
  const holders = [
    (name) => [`const ${name} = ${random.pick(ways)()};`, `${name}(2)`],
    (name) => [`const ${name} = ${instance()}.child(100);`, `${name}.given(2)`],
    (name) => [`const ${name} = new Sim@(50, ${random.pick(ways)()});`, `${name}.given(2)`],
    (name) => [`const ${name} = Object.assign(new Sim@(0), ${instance()}, { k: 70 });`, `${name}.field(2)`],
    (name) => [`const ${name} = ${instance()};`, `[${name}.made(2), ${name}.k, ${name}.calls]`],
  ];
  const uses = random.times(1, 3, (index) => random.pick(holders)(`held${index}@`));
  return {
    setUp: `class Sim@ {
        static k = 9; static twice = 18; static calls = 0;
        static scaled(x) { return x }
        static makeStatic() { return ${arrow()} }
        calls = 0;
        field = ${arrow()};
        constructor(k, given) { this.k = k; this.given = given; this.made = ${arrow()} }
        get twice() { return 2 * this.k }
        get getter() { return ${arrow()} }
        scaled(x) { return x * this.k }
        make() { return ${arrow()} }
        nested() { return () => ${arrow()} }
        *steps() { yield ${arrow()} }
        child(k) { return new Sim@(k, ${arrow()}) }
      }
      const sims@ = [2, 3, 5].map((k) => new Sim@(k));
      ${uses.map(([setUp]) => setUp).join("\n")}`,
    probe: `[${uses.map(([, probe]) => probe)}]`,
  };
}

/** Each runs its body twice, with or without new variables. */
const REPEATS = [
  (body) => `for (let i = 0; i < 2; i++) { ${body} }`,
  (body) => `for (const i of [0, 1]) { ${body} }`,
  (body) => `{ let pass = 0; while (pass++ < 2) { ${body} } }`,
  (body) => `{ let pass = 0; do { ${body} } while (++pass < 2) }`,
  (body) => `[0, 1].forEach(() => { ${body} });`,
  (body) => `{ const make = function () { ${body} }; make(); make() }`,
  (body) => `{ class Maker { field = (() => { ${body} })() } new Maker(); new Maker() }`,
  (body) => `{ function* make() { ${body} } [...make(), ...make()] }`,
  (body) => `{ ${body} }`,
];
const USERS_OF_COUNT = [
  "list@.push(() => ++count@);",
  "list@.push(() => count@);",
  "list@.push(function () { return (count@ = (count@ * 48271 + 1) % 65537) });",
  "list@.push({ method() { return (count@ += 10) } }.method);",
  "list@.push(({ step = 3 } = {}) => (count@ -= step));",
  "{ class Ticket { id = ++count@ } list@.push(() => new Ticket().id) }",
  "{ function* each() { yield count@++ } list@.push(() => each().next().value) }",
];

/** Closures from nested loops and factories use a variable that is declared at any of the levels. */
function sharedVariable(random) {
  const depth = random.int(1, 3);
  const declaredAt = random.int(0, depth);
  const start = random.pick(["0", "0", "1", "list@.length % 2"]);
  const declaration = random.pick([
    (body) => `let count@ = ${start}; ${body}`,
    (body) => `var count@ = ${start}; ${body}`,
    (body) => `((count@) => { ${body} })(${start});`,
    (body) => `for (let count@ = ${start}, turn = 0; turn < 2; turn++) { ${body} }`,
  ]);
  let code = "";
  for (let level = depth; level >= 0; level--) {
    if (level >= declaredAt) code += random.some(USERS_OF_COUNT, level === depth ? 1 : 0, 2).join(" ");
    if (level === declaredAt) code = declaration(code);
    if (level > 0) code = random.pick(REPEATS)(code);
  }
  const order = random.times(4, 8, () => random.int(0, 30));
  return {
    setUp: `const list@ = []; ${code}
      const chosen@ = [${order}].map((index) => list@[index % list@.length]);`,
    probe: "[...chosen@, ...chosen@].map((fn) => fn())",
  };
}

/** The members of a class are aliased, replaced and deleted after its definition. */
function classMembers(random) {
  const name = () => random.pick(["a", "b", "c"]);
  const edits = [
    () => `Step@.prototype.${name()} = Step@.prototype.${name()};`,
    () => `Step@.prototype.alias = Step@.prototype.${name()};`,
    () => `Step@.prototype.toString = Step@.prototype.${name()};`,
    () => `[Step@.prototype.a, Step@.prototype.b] = [Step@.prototype.b, Step@.prototype.a];`,
    () => `Step@.prototype.a = Other@.prototype.a;`,
    () => `Step@.prototype.${name()} = function () { return "assigned" };`,
    () => `Step@.prototype.${name()} = Step@.euler;`,
    () => `delete Step@.prototype.${name()};`,
    () => `Step@.euler = Step@.rk4;`,
    () => `Step@.method = Step@.${random.pick(["euler", "rk4"])};`,
    () => `Object.defineProperty(Step@.prototype, "width", Object.getOwnPropertyDescriptor(Step@.prototype, "size"));`,
    () => `Object.defineProperty(Step@.prototype, "size", { get: Step@.prototype.${name()} });`,
  ];
  return {
    setUp: `class Base@ { a() { return "base a" } b() { return "base b" } }
      const define@ = (tag) => class Step extends Base@ {
        ${random.pick(["", "static method = this.rk4;", "static method = Step.euler;", "static length = 7;"])}
        static euler() { return 1 }
        static rk4() { return 4 }
        a() { return "a" + tag }
        b() { return "b" + super.b() }
        ["c"]() { return "c" }
        get size() { return 3 }
      };
      const Step@ = define@(1), Other@ = define@(2);
      ${random.times(0, 3, () => random.pick(edits)()).join("\n")}
      const step@ = new Step@();`,
    probe: `[step@.a?.(), step@.b?.(), new Step@().c?.(), step@.alias?.(), step@.size, step@.width, String(step@),
      Step@.euler(), Step@.method?.(), Step@.length]`,
  };
}

/** Values, each with an expression that reads its contents. */
const CONTAINERS = [
  ["new Float64Array([1, 2, 3])", "value@[1]"],
  ["new Int32Array(500).fill(4)", "value@[499]"],
  ["Buffer.from('abc')", "value@.toString()"],
  ["new DataView(new ArrayBuffer(4))", "value@.getUint8(0)"],
  ["new ArrayBuffer(4)", "value@.byteLength"],
  ["[1, 2, 3]", "value@.join()"],
  ["Array.from({ length: 500 }, (_, i) => i)", "value@.at(-1)"],
  ["new Map([['a', 1]])", "value@.get('a')"],
  ["new Set([1, 2])", "value@.has(2)"],
  ["new Date(5)", "value@.getTime()"],
  ["/a/g", "value@.source"],
  ["Object.assign(/a/g, { lastIndex: 2 })", "value@.exec('aaaa').index"],
  ["new RangeError('far', { cause: 1 })", "[value@.message, value@.cause, value@ instanceof RangeError, value@.stack]"],
  ["new String('ab')", "value@[1]"],
  ["new URL('file:///a')", "value@.href"],
  ["{ a: 1 }", "[Reflect.set(value@, 'a', 2), value@.a]"],
  ["new (class { a = 1 })()", "[Reflect.deleteProperty(value@, 'a'), value@.a]"],
  ["function (a, b) { return 1 }", "[value@(), value@.length]"],
  ["Object.defineProperty((...args) => 1, 'length', { value: 3 })", "value@.length"],
  ["((a) => a).bind(null, 4)", "value@()"],
];

/** Built-in objects get properties of their own, and are locked. */
function ownProperties(random) {
  const [container, contents] = random.pick(CONTAINERS);
  const additions = [
    ["", "0"],
    ["value@.rows = 2;", "[value@.rows, Reflect.set(value@, 'rows', 3)]"],
    ["Object.defineProperty(value@, 'cols', { value: 2 });", "[value@.cols, Reflect.set(value@, 'cols', 3)]"],
    ["Object.defineProperty(value@, 'k', { value: 2, enumerable: true });", "[Reflect.set(value@, 'k', 3), value@.k]"],
    ["value@.meta = new (class { get scale() { return 2 } })();", "value@.meta.scale"],
    ["value@.describe = function () { return typeof this };", "value@.describe()"],
    ["Object.defineProperty(value@, 'area', { get() { return 6 } });", "value@.area"],
    ["value@[Symbol.for('unit')] = 'm';", "value@[Symbol.for('unit')]"],
    ["value@.self = value@;", "value@.self === value@"],
  ];
  const added = random.some(additions, 1, 2);
  const canFreeze = !/Array\(|Buffer\.from/.test(container);
  const lock = random.pick(["", "", "preventExtensions", ...(canFreeze ? ["freeze", "seal"] : [])]);
  const [holder, path] = random.pick([
    ["value@", "holder@"],
    ["{ inner: [value@] }", "holder@.inner[0]"],
    ["new Map([[1, value@]])", "holder@.get(1)"],
  ]);
  const probes = [contents, ...added.map(([, probe]) => probe), "Reflect.set(value@, 'extra', 1)"];
  return {
    setUp: `const value@ = ${container}; ${added.map(([code]) => code).join(" ")}
      ${lock && `Object.${lock}(value@);`} const holder@ = ${holder};`,
    probe: `[${probes}]`.replaceAll("value@", path),
  };
}

/** A task keeps state on a function, and the next task must not find it. */
function stateOnFunction(random) {
  return random.pick([
    { setUp: "function next@() { return (next@.n = (next@.n ?? 0) + 1) }", probe: "next@()", task: "next@" },
    { setUp: "const next@ = () => (next@.n = (next@.n ?? 0) + 1);", probe: "next@()", task: "next@" },
    { setUp: "class Ids@ { static next() { return (this.n = (this.n ?? 0) + 1) } }", probe: "Ids@.next()" },
    { setUp: "class Row@ {}", probe: "(Row@.prototype.n = (new Row@().n ?? 0) + 1)" },
    {
      setUp: "const key@ = () => 0, bump@ = (fn) => Object.assign(fn, { n: (fn.n ?? 0) + 1 }).n;",
      probe: "bump@(key@)",
    },
  ]);
}

const MODE_PROBES = [
  "(function (a) { arguments[0] = 9; return a })(2)",
  "(function () { return this === undefined })()",
  "(function () { return typeof this }).call(1)",
  "((text) => { text.size = 1; return text })('a')",
  "(() => { const a = Object.freeze({ b: 1 }); a.b = 2; return a.b })()",
  "((list) => delete list.length)([])",
  "((inner) => { { function inner2() {} } return typeof inner2 })()",
];

/** Code that means one thing as strict code, and another as sloppy code. */
function strictness(random) {
  const probe = random.pick(MODE_PROBES);
  const body = `{ try { return ${probe} } catch (error) { return error.name } }`;
  const fn = random.pick([`() => ${body}`, `function () ${body}`, `{ method() ${body} }.method`]);
  const directive = random.pick(["", "", "'use strict';"]);
  return { setUp: `const mode@ = (function () { ${directive} return ${fn} })();`, probe: "mode@()", task: "mode@" };
}

/** Variables whose value alone does not say what they do. */
function bindings(random) {
  return random.pick([
    {
      setUp: "let call@ = function () { 'use strict'; return typeof this }; const set@ = (fn) => { call@ = fn };",
      probe: "call@()",
    },
    {
      setUp: `let inner@;
        function down@(n) { return n === 0 ? 0 : 1 + down@(n - 1) }
        inner@ = down@; down@ = (n) => 2 * inner@(n);`,
      probe: "inner@(3)",
      task: "inner@.bind(null, 3)",
    },
    { setUp: "const early@ = () => late@;", probe: "early@()", task: "early@", tearDown: "const late@ = 2;" },
    { setUp: "const read@ = () => unset@; const unset@ = [][0];", probe: "read@()", task: "read@" },
  ]);
}

function unsendable(random) {
  const value = random.pick(["new WeakMap()", "new Proxy({}, {})", "new (class { #a })()"]);
  return { setUp: `const odd@ = ${value};`, probe: "typeof odd@", isDoubtful: true };
}

/** Each with its weight. */
export const CLOSURE_FRAGMENTS = [
  [arrowThis, 6],
  [sharedVariable, 8],
  [classMembers, 5],
  [ownProperties, 8],
  [stateOnFunction, 2],
  [strictness, 4],
  [bindings, 2],
  [unsendable, 0.3],
];
