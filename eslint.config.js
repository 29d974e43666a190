import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import globals from "globals";
import typescript from "typescript-eslint";

// What each folder of src/ may import, besides itself and common/.
const MAY_IMPORT = {
  common: [],
  protocol: [],
  batch: [],
  scheduler: ["protocol"],
  worker: ["protocol"],
  client: ["protocol"],
  stage: ["batch"],
  dashboard: ["protocol"],
  cluster: ["scheduler", "batch", "protocol", "dashboard"],
  cli: ["cluster", "stage", "client", "dashboard", "worker", "batch", "protocol"],
};

const importDirections = Object.entries(MAY_IMPORT).map(([folder, allowed]) => {
  const forbidden = Object.keys(MAY_IMPORT).filter((other) => ![folder, "common", ...allowed].includes(other));
  const pattern = {
    regex: `^(\\.\\./)+(${forbidden.join("|")})/`,
    message: `src/${folder} may import only: ${["common", ...allowed].join(", ")}.`,
  };
  return { files: [`src/${folder}/**`], rules: { "no-restricted-imports": ["error", { patterns: [pattern] }] } };
});

export default defineConfig(
  { ignores: ["dist", "**/.batchpool", "test/functions/fixtures", "test/types/snippets"] },
  js.configs.recommended,
  typescript.configs.recommended,
  { languageOptions: { globals: globals.node } },
  { files: ["**/*.cjs", "**/*.cts"], rules: { "@typescript-eslint/no-require-imports": "off" } },
  {
    files: ["src/**/*.ts"],
    extends: [typescript.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: { "@typescript-eslint/explicit-function-return-type": ["error", { allowExpressions: true }] },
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
  importDirections,
);
