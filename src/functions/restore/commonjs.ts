// Makes `require` load the submitted version of the project's modules. On Node 20 no hook sees a `require`, so two
// functions of its loader are wrapped, as tsx and Yarn do.
import { Module } from "node:module";
import { pathToFileURL } from "node:url";
import { types } from "node:util";
import { serveFiles } from "./served-files.js";
import { moduleChanged, type SubmittedCode } from "./submitted-code.js";

interface CommonJsModule extends NodeJS.Module {
  _compile(content: string, ...rest: unknown[]): unknown;
}

type Load = (this: CommonJsModule, file: string) => void;
type Resolve = (specifier: string, parent: NodeJS.Module | null | undefined, ...rest: unknown[]) => string;

const loader = Module as unknown as { _resolveFilename: Resolve; prototype: { load: Load } };

export function requireAsSubmitted(submitted: SubmittedCode): void {
  loader._resolveFilename = resolveAsSubmitted(loader._resolveFilename.bind(loader), submitted);
  loader.prototype.load = loadAsSubmitted(loader.prototype.load, submitted);
}

function resolveAsSubmitted(resolve: Resolve, submitted: SubmittedCode): Resolve {
  return (specifier, parent, ...rest) => {
    if (submitted.modules.has(specifier)) return specifier;
    const from = parent?.filename ? pathToFileURL(parent.filename).href : undefined;
    const link = from === undefined ? undefined : submitted.linkFor({ by: "require", specifier, from });
    if (link === undefined) return resolve(specifier, parent, ...rest);
    let found: string | undefined;
    try {
      found = resolve(specifier, parent, ...rest);
    } catch {
      // The file has been deleted or renamed since.
    }
    return submitted.leadsElsewhere(link, found) || found === undefined ? link.file : found;
  };
}

function loadAsSubmitted(load: Load, submitted: SubmittedCode): Load {
  return function (file) {
    const source = submitted.replacementFor(file);
    if (source === undefined) load.call(this, file);
    else loadFromSource(this, file, source, load);

    if (!types.isModuleNamespaceObject(this.exports)) return;
    const changed = submitted.importedBy(file).find((imported) => submitted.hasChanged(imported));
    if (changed) throw moduleChanged(changed, `the ES module ${file}, which imports it, is loaded with require()`);
  };
}

/** The source is served only until the module starts to run, so that a task that reads the file gets the file. */
function loadFromSource(module: CommonJsModule, file: string, source: Uint8Array, load: Load): void {
  let wasServed = false;
  const contentsOf = (path: string): Uint8Array | undefined => {
    if (path !== file) return undefined;
    wasServed = true;
    return source;
  };
  const stopServing = serveFiles(contentsOf);
  const compile = module._compile.bind(module);
  module._compile = (content, ...rest) => {
    stopServing();
    const isSubmitted = wasServed || content === Buffer.from(source).toString();
    if (!isSubmitted) throw moduleChanged(file, "a loader has read the file by itself");
    return compile(content, ...rest);
  };
  try {
    load.call(module, file);
  } finally {
    stopServing();
  }
}
