// Module hooks for a runner. They refuse the driver's script, and under vitest they load what vitest would.
import { readFileSync } from "node:fs";
import type { InitializeHook, LoadHook, ResolveHook } from "node:module";
import { fileURLToPath, pathToFileURL } from "node:url";
import { candidatesFor, isFile } from "../file-names.js";
import type { Loading } from "../payload.js";
import { refuseDriver } from "./refusal.js";

type Transform = (code: string, file: string, options: object) => Promise<{ code: string; map: unknown }>;

let loading: Loading;

export const initialize: InitializeHook<Loading> = (data) => {
  loading = data;
};

export const resolve: ResolveHook = async (specifier, context, next) => {
  const target = loading.vite ? completeAsVite(specifier, context.parentURL) : specifier;
  const resolved = await next(target, context);
  const file = fileOf(resolved.url);
  return loading.driverFiles.includes(file) ? refuseDriver(file) : resolved;
};

export const load: LoadHook = async (url, context, next) => {
  const file = fileOf(url);
  if (!loading.vite || file.includes("node_modules") || !/\.(m?ts|[jt]sx|json)$/.test(file)) return next(url, context);
  const text = readFileSync(file, "utf8");
  const source = file.endsWith(".json") ? jsonAsModule(text) : await compileWithVite(text, file, loading.vite.entry);
  return { format: "module", source, shortCircuit: true };
};

/** Empty for a URL of another scheme. */
function fileOf(url: string): string {
  return url.startsWith("file:") ? fileURLToPath(url) : "";
}

/** Unlike Node, vitest lets a path leave out its extension or `/index`, or say `.js` for a `.ts` file. */
function completeAsVite(specifier: string, parentUrl: string | undefined): string {
  if (!/^(\.\.?(\/|$)|file:)/.test(specifier) || !parentUrl?.startsWith("file:")) return specifier;
  const path = fileURLToPath(new URL(specifier, parentUrl));
  const file = candidatesFor(path).find(isFile);
  return file === undefined || file === path ? specifier : pathToFileURL(file).href;
}

async function compileWithVite(text: string, file: string, viteEntry: string): Promise<string> {
  const vite = (await import(viteEntry)) as { transformWithOxc?: Transform; transformWithEsbuild: Transform };
  const transform = vite.transformWithOxc ?? vite.transformWithEsbuild;
  const { code, map } = await transform(text, file, { sourcemap: true, target: `node${process.versions.node}` });
  const encodedMap = Buffer.from(JSON.stringify(map)).toString("base64");
  return `${code}\n//# sourceMappingURL=data:application/json;base64,${encodedMap}`;
}

/** vitest lets a program import the keys of a JSON file by name. */
function jsonAsModule(text: string): string {
  const data = Object(JSON.parse(text)) as object;
  const keys = Object.keys(data).filter((key) => /^(?!default$)[a-z_$][\w$]*$/i.test(key));
  const named = keys.map((key) => `const _${key} = data.${key}; export { _${key} as ${key} };`);
  return `const data = JSON.parse(${JSON.stringify(text)}); export default data; ${named.join(" ")}`;
}
