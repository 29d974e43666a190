// The page's script. It shows the report that it was saved with, or else polls the server that it came from.
import type { SavedReport, Snapshot } from "../snapshot.js";
import { charts } from "./charts.js";
import { h, update } from "./dom.js";
import type { Choices } from "./parts.js";
import { adviceSection, banner, header, tiles, type PageConnection } from "./summary.js";
import { chosenWorkers, failuresSection, jobsSection, workersSection } from "./tables.js";
import { TimelineView } from "./timeline.js";

const POLL_MS = 1000;
/** Large snapshots are fetched less often, which spares the driver and the tunnel. */
const CHARACTERS_PER_MS = 400;
const ANSWER_MS = 30_000;

const report = JSON.parse(document.getElementById("report")!.textContent) as SavedReport | null;
const choices: Choices = { filter: "", pages: new Map(), open: new Set(), logs: new Map(report?.logs) };
let snapshot = report?.snapshot;
let connection: PageConnection = report ? "saved" : "live";

const timeline = new TimelineView();
const filterHint = "Filter by host, job or state";
const filter = h("input", { type: "search", placeholder: filterHint, "aria-label": filterHint }) as HTMLInputElement;
const areas = {
  header: h("div.title"),
  banner: h("div.banners"),
  tiles: h("div.tiles"),
  charts: h("div.charts"),
  workers: h("section", { id: "workers" }),
  jobs: h("section", { id: "jobs" }),
  failures: h("section", { id: "failures" }),
  advice: h("section", { id: "advice" }),
};
const details = [areas.charts, timeline.element, areas.workers, areas.jobs, areas.failures];
document.body.append(
  h("header", {}, areas.header, filter),
  h("main", {}, areas.banner, areas.tiles, ...(report ? [areas.advice, ...details] : [...details, areas.advice])),
);

function render(): void {
  if (snapshot === undefined) return update(areas.banner, connection === "lost" && h("p.banner", {}, "No answer yet."));
  update(areas.header, ...header(snapshot, connection));
  update(areas.banner, banner(snapshot, connection));
  update(areas.tiles, ...tiles(snapshot));
  update(areas.charts, ...charts(snapshot));
  update(areas.workers, ...workersSection(snapshot, choices));
  update(areas.jobs, ...jobsSection(snapshot, choices));
  update(areas.failures, ...failuresSection(snapshot, choices));
  update(areas.advice, ...adviceSection(snapshot));
  timeline.show(snapshot, chosenWorkers(snapshot, choices));
}

async function ask(path: string, query: Record<string, string> = {}): Promise<string> {
  const url = `${path}${location.search}&${new URLSearchParams(query).toString()}`;
  const response = await fetch(url, { signal: AbortSignal.timeout(ANSWER_MS) });
  if (!response.ok) throw new Error(await response.text());
  return response.text();
}

async function loadOpenLogs(): Promise<void> {
  const jobs = [...choices.open].filter((key) => key.startsWith("job:")).map((key) => key.slice("job:".length));
  for (const job of jobs) {
    const known = choices.logs.get(job);
    const tail = report ? known : await ask("log", { job }).catch((error) => known ?? `(${String(error)})`);
    choices.logs.set(job, tail ?? "(The report does not hold this log.)");
  }
}

async function poll(): Promise<void> {
  let pauseMs = POLL_MS;
  try {
    if (document.hidden && snapshot) return;
    const text = await ask("snapshot");
    pauseMs = Math.max(POLL_MS, text.length / CHARACTERS_PER_MS);
    snapshot = JSON.parse(text) as Snapshot;
    connection = "live";
    await loadOpenLogs();
  } catch {
    connection = "lost";
  } finally {
    setTimeout(() => void poll(), pauseMs);
  }
  render();
}

function toggleRow(key: string): void {
  if (choices.open.has(key)) {
    choices.open.delete(key);
  } else {
    choices.open.add(key);
    void loadOpenLogs().then(render);
  }
}

document.addEventListener("click", ({ target }) => {
  const { unfold, table, page } = (target as HTMLElement).dataset ?? {};
  if (table !== undefined) choices.pages.set(table, Number(page));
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

if (report) render();
else void poll();
