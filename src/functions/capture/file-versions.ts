// The contents of the project's modules: as they are on disk, and as the driver has loaded them.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";
import { messageOf } from "../../common/errors.js";
import { notifyOnce } from "../../common/notify.js";
import { MiB } from "../../common/units.js";
import { storageFailed } from "../../host/files.js";
import { inheritance } from "../inheritance.js";
import { preloadedModules, usesTsx } from "../loader.js";
import { type ImportRequest, isDeclaredModule } from "../resolution.js";
import { digest, type FileStamp, type ModuleVersion, stampOf } from "../module-snapshot.js";
import { type ImportScan, type ScannedImport, scanImports } from "./import-scan.js";
import { hasInspector } from "./inspector.js";
import { knownScripts, refreshScripts, type Script } from "./scripts.js";

export interface FileVersion extends ModuleVersion {
  scan: ImportScan;
}

/** The latest reading of a file. */
interface Reading {
  version: FileVersion;
  stamp: FileStamp;
  /** When this stamp was first seen, on the process's own clock. */
  firstSeenAt: number;
  /** The file's clock had moved on when it was read, so any later write gives it another stamp. */
  isSettled: boolean;
}

/** The version that stands for one of the driver's modules. */
interface DriversCopy {
  version: FileVersion;
  /** Its entry in `require.cache`. A script that deletes the entry gets a new copy. */
  cached: NodeJS.Module | undefined;
}

const LARGEST_SOURCE_BYTES = 16 * MiB;
/** Two writes within one tick of a file system's clock get the same time. Some keep only whole seconds. */
const FINE_TICK_MS = 20;
const COARSE_TICK_MS = 1000;
const NO_IMPORTS: ImportScan = { imports: [], hasUnknownImports: false, hasUnknownRequires: false };

// Read at start-up, because a test of the user's may install fake timers.
const STARTED_AT = Date.now() - process.uptime() * 1000;
const { cache } = createRequire(import.meta.url);
const readings = new Map<string, Reading>();
/** By URL, since `./model.js?again` is another module than `./model.js`. */
const driversCopies = new Map<string, DriversCopy>();
/** For a module that the driver had not loaded when it was last looked for, the version that its file had then. */
const notLoaded = new Map<string, FileVersion>();
const inheritedVersions = new Map<string, FileVersion>();

export function isCodeFile(file: string): boolean {
  return /\.[cm]?[jt]sx?$/.test(file);
}

/** Undefined if the file is missing. It is read only if it may have changed since the last call. */
export function currentVersionOf(file: string): FileVersion | undefined {
  return inheritedVersionOf(file) ?? read(file)?.version;
}

/** In a task that submits tasks: the version that it was itself submitted with, whatever the disk has now. */
function inheritedVersionOf(file: string): FileVersion | undefined {
  const submitted = inheritance?.snapshot?.modules.get(file);
  if (submitted === undefined) return undefined;
  let version = inheritedVersions.get(file);
  if (version?.digest !== submitted.digest) {
    const text = submitted.source && isCodeFile(file) ? Buffer.from(submitted.source).toString() : undefined;
    version = { ...submitted, scan: text === undefined ? NO_IMPORTS : scanFile(text, file) };
    inheritedVersions.set(file, version);
  }
  return version;
}

function read(file: string): Reading | undefined {
  const stamp = stampOf(file);
  if (stamp === undefined) return undefined;
  const last = readings.get(file);
  const hasSameStamp = last?.stamp.id === stamp.id;
  if (hasSameStamp && last.isSettled) return last;

  const now = STARTED_AT + process.uptime() * 1000;
  const firstSeenAt = hasSameStamp ? last.firstSeenAt : now;
  const tickMs = stamp.changedAt % COARSE_TICK_MS === 0 ? COARSE_TICK_MS : FINE_TICK_MS;
  const isSettled = now - Math.min(stamp.changedAt, firstSeenAt) > tickMs;
  const reading = { version: versionWith(readModule(file), file, last?.version), stamp, firstSeenAt, isSettled };
  readings.set(file, reading);
  return reading;
}

function readModule(file: string): Buffer {
  try {
    return readFileSync(file);
  } catch (cause) {
    throw storageFailed("read", `the module ${file}`, cause);
  }
}

/** Gives `earlier` itself if it has these contents. */
function versionWith(contents: Buffer, file: string, earlier: FileVersion | undefined): FileVersion {
  const hash = digest(contents);
  if (hash === earlier?.digest) return earlier;
  const canBeSent = contents.length <= LARGEST_SOURCE_BYTES && !/\.(node|wasm)$/.test(file);
  const scan = isCodeFile(file) ? scanFile(contents.toString(), file) : NO_IMPORTS;
  return { digest: hash, source: canBeSent ? contents : undefined, scan };
}

function scanFile(text: string, file: string): ImportScan {
  try {
    return scanImports(text, file);
  } catch (error) {
    const message =
      `Cannot tell what ${file} imports, because it does not parse: ${messageOf(error)}. ` +
      "A checkpoint will not notice changes to the modules that it imports.";
    notifyOnce(message, message);
    return { ...NO_IMPORTS, hasUnknownImports: true };
  }
}

/** What Node is asked for by each of a file's imports. */
export function requestsIn(imports: ScannedImport[], file: string): (ScannedImport & ImportRequest)[] {
  const from = pathToFileURL(file).href;
  // Outside an ES module, tsx compiles import statements to calls of `require`.
  const isCompiledToRequire = imports.length > 0 && usesTsx() && !isDeclaredModule(file);
  return imports.map((scanned) => {
    const isRequire = scanned.kind === "require" || (scanned.kind === "static" && isCompiledToRequire);
    return { ...scanned, by: isRequire ? "require" : "import", from };
  });
}

/**
 * The version that a call in the driver would run. `url` is the module's, and `isLoaded` says that the driver is known
 * to have loaded it. Otherwise it may have, or may read the file at the next `import()`.
 */
export function driversVersionOf(file: string, url: string, isLoaded: boolean): FileVersion | undefined {
  const inherited = inheritedVersionOf(file);
  if (inherited) return inherited;
  const known = driversCopies.get(url);
  if (known && known.cached === cache[file]) return known.version;
  const reading = read(file);
  if (reading === undefined) return undefined;

  let { version } = reading;
  const wasEdited = reading.stamp.changedAt > STARTED_AT;
  const mayBeUnloaded = !isLoaded && !(file in cache);
  if (mayBeUnloaded && notLoaded.get(url) === version) return version;
  const script = wasEdited ? latestScriptOf(file, url) : undefined;
  if (mayBeUnloaded && script === undefined) {
    notLoaded.set(url, version);
    return version;
  }
  if (wasEdited) version = versionOfScript(script, file, version) ?? assumeCurrent(file, version);
  driversCopies.set(url, { version, cached: cache[file] });
  return version;
}

let scriptsAreFresh = false;

function latestScriptOf(file: string, url: string): Script | undefined {
  if (!isCodeFile(file) || !hasInspector()) return undefined;
  if (!scriptsAreFresh) refreshScripts();
  // Listing the scripts is slow, so it is done once until the driver awaits.
  scriptsAreFresh = true;
  queueMicrotask(() => {
    scriptsAreFresh = false;
  });
  const scripts = knownScripts().filter((script) => script.url === url);
  return scripts.sort((a, b) => Number(a.id) - Number(b.id)).at(-1);
}

/** The engine keeps the text that it was given. That is the file's own only if no loader has compiled it. */
function versionOfScript(script: Script | undefined, file: string, current: FileVersion): FileVersion | undefined {
  if (script?.text === undefined) return undefined;
  const currentText = current.source && new TextDecoder().decode(current.source);
  if (script.text.replace(/^\uFEFF/, "") === currentText) return current;
  const isCompiled = script.sourceMapUrl?.startsWith("data:") || !/\.[cm]?js$/.test(file);
  const text = isCompiled || preloadedModules().length > 0 ? originalTextOf(script) : script.text;
  return text === undefined ? undefined : versionWith(Buffer.from(text), file, current);
}

/** vitest puts the original text in the source map. tsx leaves it out. */
function originalTextOf({ sourceMapUrl = "" }: Script): string | undefined {
  const encoded = /^data:application\/json.*?base64,(.*)/.exec(sourceMapUrl)?.[1];
  if (encoded === undefined) return undefined;
  const map = JSON.parse(Buffer.from(encoded, "base64").toString()) as { sourcesContent?: (string | null)[] };
  return map.sourcesContent?.length === 1 ? (map.sourcesContent[0] ?? undefined) : undefined;
}

function assumeCurrent(file: string, current: FileVersion): FileVersion {
  notifyOnce(
    `edited ${file}`,
    `${file} has changed since this script started, perhaps after the script loaded it. ` +
      "Tasks run the file as it is now. Start the script again to be sure that it runs the same code.",
  );
  return current;
}
