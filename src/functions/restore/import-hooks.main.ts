// Module hooks for a runner. They refuse the driver's script, and under vitest they load what vitest would.
import { readFileSync, statSync } from "node:fs";
import type { InitializeHook, LoadHook, ResolveHook } from "node:module";
import { fileURLToPath, pathToFileURL } from "node:url";
import { candidatesFor } from "../file-names.js";
import type { Loading } from "../payload.js";
import { refuseDriver } from "./refusal.js";

type Transform = (code: string, file: string, options: object) => Promise<{ code: string; map: unknown }>;

let loading: Loading;

export const initialize: InitializeHook<Loading> = (data) => {
  loading = data;
};

export const resolve: ResolveHook = async (specifier, context, next) => {
  const isLenient = loading.vite && /^(\.\.?(\/|$)|file:)/.test(specifier) && context.parentURL?.startsWith("file:");
  const [path, ...others] = isLenient ? candidatesFor(fileURLToPath(new URL(specifier, context.parentURL))) : [];
  const guess = path && !isFile(path) ? others.find(isFile) : undefined;
  const resolved = await next(guess ? pathToFileURL(guess).href : specifier, context);
  const file = resolved.url.startsWith("file:") ? fileURLToPath(resolved.url) : "";
  return loading.driverFiles.includes(file) ? refuseDriver(file) : resolved;
};

export const load: LoadHook = async (url, context, next) => {
  const file = url.startsWith("file:") ? fileURLToPath(url) : "";
  if (!loading.vite || file.includes("node_modules") || !/\.(m?ts|[jt]sx|json)$/.test(file)) return next(url, context);
  const text = readFileSync(file, "utf8");
  const source = file.endsWith(".json") ? jsonAsModule(text) : await compile(text, file, loading.vite.entry);
  return { format: "module", source, shortCircuit: true };
};

async function compile(text: string, file: string, viteEntry: string): Promise<string> {
  const vite = (await import(viteEntry)) as { transformWithOxc?: Transform; transformWithEsbuild: Transform };
  const transform = vite.transformWithOxc ?? vite.transformWithEsbuild;
  const { code, map } = await transform(text, file, { sourcemap: true, target: `node${process.versions.node}` });
  return `${code}\n//# sourceMappingURL=data:application/json;base64,${Buffer.from(JSON.stringify(map)).toString("base64")}`;
}

function jsonAsModule(text: string): string {
  const keys = Object.keys(Object(JSON.parse(text)) as object).filter((key) =>
    /^(?!default$)[a-z_$][\w$]*$/i.test(key),
  );
  const named = keys.map((key) => `const _${key} = data.${key}; export { _${key} as ${key} };`);
  return `const data = JSON.parse(${JSON.stringify(text)}); export default data; ${named.join(" ")}`;
}

function isFile(path: string): boolean {
  return statSync(path, { throwIfNoEntry: false })?.isFile() ?? false;
}
