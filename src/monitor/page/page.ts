// The page's script. It shows the report that it was saved with, or else polls the server that it came from. That server
// sends a report when the run ends, and the page goes on as if it had been saved with it.
import type { SavedReport, Snapshot } from "../snapshot.js";
import { charts } from "./charts.js";
import type { Choices } from "./choices.js";
import { h, update } from "./dom.js";
import { failuresSection } from "./failures.js";
import { jobsSection, workersSection } from "./fleet.js";
import { adviceSection, banners, header, progressSection, tiles, type PageConnection } from "./summary.js";
import { namesSection, runningSection, slowestSection } from "./tasks.js";
import { TimelineView } from "./timeline.js";

const POLL_MS = 1000;
/** Large snapshots are fetched less often, which spares the driver and the tunnel. */
const CHARACTERS_PER_MS = 400;
const ANSWER_MS = 30_000;

const savedReport = JSON.parse(document.getElementById("report")!.textContent) as SavedReport | null;
const choices: Choices = { filter: "", pages: new Map(), open: new Set(), texts: new Map() };
let snapshot: Snapshot | undefined;
let connection: PageConnection = "live";

const timeline = new TimelineView();
const filterHint = "Filter by name, item, error, host or job";
const filter = h("input", { type: "search", placeholder: filterHint, "aria-label": filterHint }) as HTMLInputElement;
const areas = {
  header: h("div.title"),
  banners: h("div.banners", { role: "status" }),
  progress: h("section", { id: "progress" }),
  tiles: h("div.tiles"),
  charts: h("div.charts"),
  failures: h("section", { id: "failures" }),
  names: h("section", { id: "names" }),
  running: h("section", { id: "running" }),
  slowest: h("section", { id: "slowest" }),
  workers: h("section", { id: "workers" }),
  jobs: h("section", { id: "jobs" }),
  advice: h("section", { id: "advice" }),
};
const overview = [areas.banners, areas.progress, areas.tiles];
const pictures = [areas.charts, timeline.element];
const tables = [areas.names, areas.running, areas.slowest, areas.workers, areas.jobs];
const details = savedReport
  ? [areas.failures, areas.advice, ...pictures, ...tables]
  : [...pictures, areas.failures, ...tables, areas.advice];
document.body.append(h("header", {}, areas.header, filter), h("main", {}, ...overview, ...details));

/** What has the focus stays where it is on the screen, even if the sections above it grow. */
function render(): void {
  const focused = document.activeElement === document.body ? null : document.activeElement;
  const before = focused?.getBoundingClientRect();
  renderAreas();
  const isInSight = before !== undefined && before.bottom > 0 && before.top < innerHeight;
  if (isInSight && focused?.isConnected) scrollBy(0, focused.getBoundingClientRect().top - before.top);
}

function renderAreas(): void {
  if (snapshot === undefined) {
    return update(
      areas.banners,
      h("p.banner", {}, connection === "lost" ? "No answer yet." : "Reading the run's record…"),
    );
  }
  update(areas.header, ...header(snapshot, connection));
  update(areas.banners, ...banners(snapshot, connection));
  update(areas.progress, ...progressSection(snapshot));
  update(areas.tiles, ...tiles(snapshot));
  update(areas.charts, ...charts(snapshot));
  update(areas.failures, ...failuresSection(snapshot, choices));
  update(areas.names, ...namesSection(snapshot, choices));
  update(areas.running, ...runningSection(snapshot, choices));
  update(areas.slowest, ...slowestSection(snapshot, choices));
  update(areas.workers, ...workersSection(snapshot, choices));
  update(areas.jobs, ...jobsSection(snapshot, choices));
  update(areas.advice, ...adviceSection(snapshot));
  timeline.show(snapshot, choices);
}

function showReport(report: SavedReport): void {
  snapshot = report.snapshot;
  connection = "saved";
  for (const [id, tail] of report.logs) choices.texts.set(`job:${id}`, tail);
  for (const [id, tail] of report.outputs) choices.texts.set(`task:${id}`, tail);
  render();
}

function hasReport(): boolean {
  return connection === "saved";
}

async function ask(path: string, query: Record<string, string> = {}): Promise<string> {
  const url = `${path}${location.search}&${new URLSearchParams(query).toString()}`;
  const response = await fetch(url, { signal: AbortSignal.timeout(ANSWER_MS) });
  if (!response.ok) throw new Error(await response.text());
  return response.text();
}

/** Loads the job's log or the task's output that belongs to an unfolded row. */
async function loadText(key: string): Promise<void> {
  const [, kind, id] = /^(job|task):(.*)$/s.exec(key) ?? [];
  if (kind === undefined || id === undefined) return;
  if (kind === "task" && !snapshot?.failures.some((row) => String(row.id) === id && row.attempts.length > 0)) return;
  try {
    if (hasReport()) throw new Error("The report does not hold this log.");
    choices.texts.set(key, await ask(kind === "job" ? "log" : "output", { [kind]: id }));
  } catch (error) {
    if (!choices.texts.has(key)) choices.texts.set(key, `(${(error as Error).message})`);
  }
}

async function poll(): Promise<void> {
  if (hasReport()) return;
  let pauseMs = POLL_MS;
  if (!document.hidden || snapshot === undefined) {
    const text = await ask("snapshot").catch(() => undefined);
    if (hasReport()) return;
    connection = text === undefined ? "lost" : "live";
    if (text !== undefined) {
      pauseMs = Math.max(POLL_MS, text.length / CHARACTERS_PER_MS);
      snapshot = JSON.parse(text) as Snapshot;
      for (const key of choices.open) await loadText(key);
    }
    render();
  }
  setTimeout(() => void poll(), pauseMs);
}

function awaitEnd(): void {
  const source = new EventSource(`end${location.search}`);
  source.addEventListener("message", ({ data }: MessageEvent<string>) => {
    source.close();
    showReport(JSON.parse(data) as SavedReport);
  });
}

function toggleRow(key: string): void {
  if (choices.open.has(key)) {
    choices.open.delete(key);
  } else {
    choices.open.add(key);
    void loadText(key).then(render);
  }
}

document.addEventListener("click", ({ target }) => {
  const { unfold, list, page } = (target as HTMLElement).dataset ?? {};
  if (list !== undefined) choices.pages.set(list, Number(page));
  else if (unfold !== undefined) toggleRow(unfold);
  else return;
  render();
});
filter.addEventListener("input", () => {
  choices.filter = filter.value;
  choices.pages.clear();
  render();
});
addEventListener("resize", render);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", render);

if (savedReport) {
  showReport(savedReport);
} else {
  render();
  awaitEnd();
  void poll();
}
