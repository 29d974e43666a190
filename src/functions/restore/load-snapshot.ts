// Loads a group's function with the modules of its submission. ../module-snapshot.ts has an overview.
//
// `require` is always watched, which costs next to nothing. Watching `import` takes a thread. So if the files are
// unchanged and nothing is imported later, the modules are loaded unwatched, and the files are looked at again afterwards.
import { readFileSync } from "../../common/original-fs.js";
import { resolveImport } from "../resolution.js";
import { digest, type ModuleLink, type ModuleSnapshot, stampOf } from "../module-snapshot.js";
import { requireAsSubmitted } from "./commonjs.js";
import { canStartHooks, hasHooks, startHooks, takeNewsFromHooks, tellHooksWhenStarted } from "./hooks-thread.js";
import { moduleChanged, type ModuleNews, SubmittedCode } from "./submitted-code.js";

export interface Submission {
  snapshot: ModuleSnapshot;
  /** In milliseconds since 1970. */
  submittedAt: number;
  /** Is told of a module that has changed since, and which version of it the tasks run. */
  onChanged(file: string, runs: "submitted" | "edited"): void;
}

export interface LoadedGroup<Loaded> {
  loaded: Loaded;
  /** With this host's paths. */
  snapshot: ModuleSnapshot;
  /** If present, it must be called when a task has ended, before its outcome is reported. It may throw. */
  afterTask?: () => void;
}

const NO_ROOM = "`ulimit -v` leaves the runner no room for the thread that would load it";

const submitted = new SubmittedCode(onNews);
/** The modules that were loaded although no snapshot had them. */
const unlisted = new Map<string, { digest: string; changedAt: number }>();
let newestUnlisted = { file: "", changedAt: -Infinity };
const unreportedReplacements: string[] = [];
/** Each snapshot with this host's paths. Groups of the same function share one. */
const adopted = new WeakMap<ModuleSnapshot, ModuleSnapshot>();

requireAsSubmitted(submitted);

/** Gives "outdated" if this process holds, or may hold, another version of a module. Only a new process can help then. */
export async function loadWithSnapshot<Loaded>(
  submission: Submission,
  load: () => Promise<Loaded>,
): Promise<LoadedGroup<Loaded> | "outdated"> {
  takeNewsFromHooks(onNews);
  const snapshot = adopt(submission.snapshot);
  if (holdsOtherVersion(snapshot)) return "outdated";

  const imports = snapshot.links.filter(({ by }) => by === "import");
  const lazyImports = imports.filter(({ isLazy }) => isLazy);
  const stampsBefore = stampsOf(imports);
  const changed = hasHooks() ? undefined : imports.find(hasChanged);
  const wantsHooks = changed !== undefined || lazyImports.length > 0 || snapshot.hasImportGap;
  if (wantsHooks && canStartHooks()) startHooks();
  else if (changed) throw moduleChanged(changed.file, NO_ROOM);

  const wasEditedUnwatched = (): boolean => !hasHooks() && stampsOf(imports) !== stampsBefore;
  let loaded: Loaded;
  try {
    loaded = await load();
  } catch (error) {
    if (wasEditedUnwatched()) return "outdated";
    throw error;
  }
  if (wasEditedUnwatched()) return "outdated";

  const reportChanges = reporterFor(submission, snapshot);
  reportChanges();
  if (snapshot.gaps.length === 0 && !snapshot.links.some(({ isLazy }) => isLazy)) return { loaded, snapshot };
  const afterTask = (): void => {
    reportChanges();
    const changedSince = hasHooks() ? undefined : lazyImports.find(({ file }) => submitted.hasChanged(file));
    if (changedSince) throw moduleChanged(changedSince.file, NO_ROOM);
  };
  return { loaded, snapshot, afterTask };
}

function adopt(sent: ModuleSnapshot): ModuleSnapshot {
  let snapshot = adopted.get(sent);
  if (snapshot !== undefined) return snapshot;
  snapshot = submitted.add(sent);
  const changed = snapshot.irreplaceable.find((file) => submitted.hasChanged(file));
  if (changed) throw moduleChanged(changed, "it is WebAssembly, or is loaded as Node starts");
  tellHooksWhenStarted({ type: "snapshot", snapshot: sent });
  adopted.set(sent, snapshot);
  return snapshot;
}

/** The worker compares the snapshots with one another. This is about the modules that one of them does not list. */
function holdsOtherVersion({ modules, gaps }: ModuleSnapshot): boolean {
  // Through a gap, a task may load any module, and is then to get the file as it is.
  const hasGaps = gaps.length > 0;
  for (const [file, held] of unlisted) {
    const mayBeEdited = hasGaps && (stampOf(file) ?? held).changedAt !== held.changedAt;
    const wanted = modules.get(file)?.digest ?? (mayBeEdited ? digest(readFileSync(file)) : held.digest);
    if (wanted !== held.digest) return true;
  }
  return hasGaps && [...submitted.modules.keys()].some((file) => !modules.has(file) && submitted.hasChanged(file));
}

function hasChanged(link: ModuleLink): boolean {
  return submitted.hasChanged(link.file) || resolveImport(link) !== link.file;
}

function stampsOf(links: ModuleLink[]): string {
  const files = new Set(links.map(({ file }) => file));
  return [...files].map((file) => stampOf(file)?.id).join();
}

function onNews(news: ModuleNews): void {
  if (news.type === "replaced") {
    unreportedReplacements.push(news.file);
    return;
  }
  if (!unlisted.has(news.file)) unlisted.set(news.file, news);
  if (news.changedAt > newestUnlisted.changedAt) newestUnlisted = news;
}

function reporterFor(submission: Submission, { gaps }: ModuleSnapshot): () => void {
  let mayRunEdited = gaps.length > 0;
  return () => {
    takeNewsFromHooks(onNews);
    for (const file of unreportedReplacements.splice(0)) submission.onChanged(file, "submitted");
    if (!mayRunEdited || newestUnlisted.changedAt <= submission.submittedAt) return;
    mayRunEdited = false;
    submission.onChanged(newestUnlisted.file, "edited");
  };
}
