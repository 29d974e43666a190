import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import globals from "globals";
import typescript from "typescript-eslint";
import { importRules } from "./scripts/import-rules.js";

// What each folder of src/ may import, besides itself and common/. A folder names only folders above it.
const MAY_IMPORT = {
  common: [],
  host: [],
  values: ["host"],
  functions: ["host", "values"],
  protocol: ["host", "values"],
  scheduler: ["values", "protocol"],
  client: ["host", "values", "functions", "protocol"],
  runner: ["host", "values", "functions", "protocol", "client", "slurm-toolkit"],
  worker: ["host", "values", "protocol", "slurm-toolkit"],
  monitor: ["host", "values", "protocol"],
  "slurm-toolkit": ["host"],
  batch: ["host", "slurm-toolkit"],
  stage: ["host", "batch"],
  master: ["host", "functions", "protocol", "batch"],
  cluster: ["host", "values", "protocol", "scheduler", "monitor", "batch", "slurm-toolkit", "master"],
  daemon: ["host", "protocol", "batch", "cluster"],
  cli: ["host", "protocol", "worker", "client", "monitor", "batch", "slurm-toolkit", "master", "cluster", "daemon"],
};
const DIRECTIONS = Object.fromEntries(
  Object.entries(MAY_IMPORT).map(([name, others]) => [name, ["common", ...others]]),
);

// These take events and the time, and return what to do, so that the simulation can run them.
const PURE = [
  "src/scheduler/core/**",
  "src/worker/core/**",
  "src/cluster/policy/**",
  "src/batch/{submit-pacer,job-belief,job-clock}.ts",
];
const NOT_IN_A_CORE = "A pure core is given the time, and returns instructions.";
const IMPURE_GLOBALS = "process performance console fetch crypto setTimeout setInterval setImmediate".split(" ");
// A core may not use these either, but a module that it loads may.
const ALSO_NOT_IN_A_CORE = ["globalThis", "Promise", "queueMicrotask"];

export default defineConfig(
  { ignores: ["dist", "**/.batchpool", "test/functions/fixtures", "test/types/snippets", "test/release/*/types.d.ts"] },
  js.configs.recommended,
  typescript.configs.recommended,
  { languageOptions: { globals: globals.node }, plugins: { imports: { rules: importRules } } },
  { files: ["**/*.cjs", "**/*.cts"], rules: { "@typescript-eslint/no-require-imports": "off" } },
  {
    files: ["src/**/*.ts"],
    extends: [typescript.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      "@typescript-eslint/explicit-function-return-type": ["error", { allowExpressions: true }],
      "imports/no-cycles": "error",
    },
  },
  { files: ["src/*/**/*.ts"], rules: { "imports/directions": ["error", DIRECTIONS] } },
  {
    files: PURE,
    rules: {
      "imports/no-io": [
        "error",
        {
          harmlessModules: ["node:util", "node:v8", "node:stream"],
          impureGlobals: [...IMPURE_GLOBALS, "Date.now", "Math.random"],
        },
      ],
      "no-restricted-globals": [
        "error",
        ...[...IMPURE_GLOBALS, ...ALSO_NOT_IN_A_CORE].map((name) => ({ name, message: NOT_IN_A_CORE })),
      ],
      "no-restricted-properties": [
        "error",
        { object: "Date", property: "now", message: NOT_IN_A_CORE },
        { object: "Math", property: "random", message: NOT_IN_A_CORE },
      ],
      "no-restricted-syntax": [
        "error",
        { selector: "NewExpression[callee.name='Date'][arguments.length=0]", message: NOT_IN_A_CORE },
        { selector: ":function[async=true]", message: NOT_IN_A_CORE },
      ],
    },
  },
  {
    files: ["src/monitor/page/**"],
    rules: {
      // Users' text must stay text.
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({ property })),
      ],
    },
  },
);
