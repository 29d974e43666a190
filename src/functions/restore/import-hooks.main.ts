// Module hooks for a runner, on a thread that hooks-thread.ts starts. They refuse the driver's script, give Node the
// submitted version of a module whose file has changed, and under vitest they load what vitest would.
import { readFileSync } from "node:fs";
import type { InitializeHook, LoadHook, ResolveFnOutput, ResolveHook } from "node:module";
import { fileURLToPath, pathToFileURL } from "node:url";
import { type MessagePort, receiveMessageOnPort } from "node:worker_threads";
import { candidatesFor, isFile } from "../file-names.js";
import { usesTsx } from "../loader.js";
import type { ModuleLink } from "../module-snapshot.js";
import type { Loading } from "../payload.js";
import { isDeclaredModule, resolveImport } from "../resolution.js";
import type { ToHooks } from "./hooks-thread.js";
import { refuseDriver } from "./refusal.js";
import { serveFiles } from "./served-files.js";
import { SubmittedCode } from "./submitted-code.js";

type Transform = (code: string, file: string, options: object) => Promise<{ code: string; map: unknown }>;

let port: MessagePort;
let loading: Loading = { driverFiles: [], watchImports: false };
const submitted = new SubmittedCode((news) => port.postMessage(news));

export const initialize: InitializeHook<MessagePort> = (data) => {
  port = data;
  // Only loaders run on this thread, so whoever reads a module here is loading it.
  serveFiles((file) => submitted.versionOf(file)?.source);
};

/** The runner sends these before it imports anything that they concern. */
function takeMessages(): void {
  for (let next = receiveMessageOnPort(port); next; next = receiveMessageOnPort(port)) {
    const message = next.message as ToHooks;
    if (message.type === "snapshot") submitted.add(message.snapshot);
    else loading = { ...message.loading, vite: message.loading.vite ?? loading.vite };
  }
}

export const resolve: ResolveHook = async (specifier, context, next) => {
  takeMessages();
  const { parentURL: from } = context;
  const target = loading.vite ? completeAsVite(specifier, from) : specifier;
  const link = from?.startsWith("file:") ? submitted.linkFor({ by: "import", specifier, from }) : undefined;
  let resolved: ResolveFnOutput;
  try {
    resolved = await next(target, context);
  } catch (error) {
    if (link && mustRedirect(link)) return redirect(link);
    throw error;
  }
  const file = fileOf(resolved.url);
  if (link && file !== link.file && mustRedirect(link)) return redirect(link);
  return loading.driverFiles.includes(file) ? refuseDriver(file) : resolved;
};

/** Node has not found the link's file. That is a change only if our own rules, which made the link, do not either. */
function mustRedirect(link: ModuleLink): boolean {
  return submitted.leadsElsewhere(link, resolveImport(link));
}

function redirect({ file }: ModuleLink): ResolveFnOutput {
  return { url: pathToFileURL(file).href, format: formatOfTypeScript(file), shortCircuit: true };
}

/** tsx settles a file's format as it resolves the file, which it cannot do for one that is gone. */
function formatOfTypeScript(file: string): "module" | "commonjs" | undefined {
  if (!usesTsx() || !/\.[cm]?tsx?$/.test(file)) return undefined;
  return isDeclaredModule(file) ? "module" : "commonjs";
}

export const load: LoadHook = async (url, context, next) => {
  const file = fileOf(url);
  const source = file === "" ? undefined : submitted.replacementFor(file);
  if (loading.vite && !file.includes("node_modules") && /\.(m?ts|[jt]sx|json)$/.test(file)) {
    const text = readFileSync(file, "utf8");
    const compiled = file.endsWith(".json")
      ? jsonAsModule(text)
      : await compileWithVite(text, file, loading.vite.entry);
    return { format: "module", source: compiled, shortCircuit: true };
  }
  if (source === undefined) return next(url, context);

  // Some versions of Node read the file in a way that `serveFiles` does not reach, but all take it from the context.
  const loaded = await next(url, context.format === "commonjs" ? context : Object.assign({ source }, context));
  // Without a source, Node would read a CommonJS module on the main thread. tsx does so where commonjs.ts serves it.
  const wouldReadDisk = loaded.format === "commonjs" && !loaded.source && !usesTsx();
  return wouldReadDisk ? { ...loaded, source } : loaded;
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
