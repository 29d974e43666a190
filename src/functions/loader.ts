import { resolve } from "node:path";
import { pathToFileURL } from "node:url";

// Node's flags that affect how code is loaded, by what follows them.
const NAMES_A_MODULE = /^(-r|--require|--import|--loader|--experimental-loader)$/;
const TAKES_A_VALUE = /^(-C|--conditions|--disable-warning|--experimental-(default-type|specifier-resolution))$/;
const SWITCH =
  /^--(no-)?((experimental-)?(strip-types|require-module)|experimental-(transform-types|detect-module|import-meta-resolve|sqlite|wasi-unstable-preview1|\w+-modules)|enable-source-maps|preserve-symlinks|warnings|deprecation)$/;
/** These preloaded modules only tie a process to the tsx or vitest command that started it. */
const PARENT_LINK = /[\\/](tsx[\\/]dist[\\/]preflight|vitest[\\/]suppress-warnings)\.cjs$/;

/** Node resolved its flags' relative paths from here, and the script may change directory later. */
const startDirectory = process.cwd();

/** The flags with which another node loads modules as this one does. */
export function loaderFlags(execArgv = process.execArgv, nodeOptions = process.env.NODE_OPTIONS ?? ""): string[] {
  const words = [...splitNodeOptions(nodeOptions), ...execArgv];
  const flags: string[] = [];
  const nextWord = (): string => words.shift() ?? "";
  while (words.length > 0) {
    const [spelling = "", attached] = nextWord().split(/=(.*)/s);
    const flag = spelling.replaceAll("_", "-");
    if (SWITCH.test(flag)) {
      flags.push(flag);
    } else if (TAKES_A_VALUE.test(flag)) {
      flags.push(flag, attached ?? nextWord());
    } else if (NAMES_A_MODULE.test(flag)) {
      const module = attached ?? nextWord();
      if (!PARENT_LINK.test(module)) flags.push(flag, absoluteSpecifier(flag, module));
    }
  }
  return flags;
}

let ownFlags: string[] | undefined;

/** What follows each of this process's flags of one kind. */
function valuesOfFlag(kind: RegExp): string[] {
  ownFlags ??= loaderFlags();
  return ownFlags.filter((_, at, flags) => kind.test(flags[at - 1] ?? ""));
}

/** The conditions that hold for `exports` and `imports` in this process, besides `node`, `import` and `require`. */
export function loaderConditions(): string[] {
  const canRequireModules = Reflect.get(process.features, "require_module") === true;
  return ["node-addons", ...(canRequireModules ? ["module-sync"] : []), ...valuesOfFlag(/^(-C|--conditions)$/)];
}

/** The modules that Node has loaded before this process's script. */
export function preloadedModules(): { by: "import" | "require"; specifier: string }[] {
  const required = valuesOfFlag(/^(-r|--require)$/);
  return valuesOfFlag(NAMES_A_MODULE).map((specifier) => ({
    by: required.includes(specifier) ? "require" : "import",
    specifier,
  }));
}

export function usesTsx(): boolean {
  return valuesOfFlag(NAMES_A_MODULE).some((specifier) => /(^|\/node_modules\/)tsx(\/|$)/.test(specifier));
}

function absoluteSpecifier(flag: string, module: string): string {
  if (!/^\.\.?\//.test(module)) return module;
  const path = resolve(startDirectory, module);
  return flag === "-r" || flag === "--require" ? path : pathToFileURL(path).href;
}

/** Node splits the variable at spaces, except within double quotes, where a backslash escapes. */
function splitNodeOptions(text: string): string[] {
  const QUOTED = /"((?:\\.|[^"\\])*)"/g;
  const words = text.match(/(?:"(?:\\.|[^"\\])*"|[^ "])+/g) ?? [];
  return words.map((word) => word.replaceAll(QUOTED, (_, inner: string) => inner.replaceAll(/\\(.)/g, "$1")));
}
