import { appendFileSync, existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { loadZeroMq } from "../../src/protocol/wire.js";
import { localClient, range } from "../support/local.js";
import { joinCrowd } from "./crowd.js";
import { urlOf } from "./support.js";

const HOSTILE = `</script><img src=x onerror="document.title='run'"><!--<script>&amp;`;
const QUIET_FLAGS = ["gpu", "quic", "background-networking", "component-update", "sync"].map(
  (name) => `--disable-${name}`,
);

let browser;
beforeAll(async () => {
  // ZeroMQ reads this when its first socket opens.
  loadZeroMq().context.maxSockets = 4096;
  const executablePath = process.env.PATH.split(delimiter)
    .flatMap((directory) => ["chromium", "chromium-browser", "google-chrome"].map((name) => join(directory, name)))
    .find(existsSync);
  if (!executablePath) throw new Error("These tests need `chromium` on PATH.");
  // The other name leads to loopback, as that of a page that has rebound its DNS would.
  const args = [...QUIET_FLAGS, "--no-first-run", "--host-resolver-rules=MAP foreign.test 127.0.0.1"];
  browser = await chromium.launch({ executablePath, args });
});
afterAll(() => browser?.close());

async function open(url, options) {
  const page = await browser.newPage(options);
  page.setDefaultTimeout(90_000);
  onTestFinished(() => page.close());
  const [problems, requests] = [[], []];
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("console", (message) => problems.push(message.text()));
  page.on("request", (request) => requests.push(request.url()));
  const response = await page.goto(String(url));
  const sees = (selector, hasText) => page.locator(selector, { hasText }).first().waitFor();
  return { page, problems, requests, sees, status: response.status() };
}

const paintedShare = (page) =>
  page.locator("canvas").evaluate((canvas) => {
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    return data.filter((red, at) => at % 4 === 0 && data[at + 2] - red > 30).length / (data.length / 4);
  });

test("the page follows a run, fetches nothing from outside, and ends with its final figures", async () => {
  const { cluster, client } = await localClient({ walltime: "1h", memory: "2GB" }, 0);
  const url = await cluster.dashboard();
  const { page, problems, requests, sees } = await open(url);
  const work = client.map(function nap() {
    return new Promise((resolve) => setTimeout(resolve, 100));
  }, range(20));
  await sees(".banner", "20 tasks cannot run: there is no worker and no job.");
  await sees('[data-tile="Time left"]', "cannot tellno worker is connected");
  await sees("#progress", "0 of 20 tasks ended (0%)");
  await cluster.scale({ jobs: 1 });
  await work;
  await sees('[data-tile="Done"] strong', /^20$/);
  await sees("#workers tbody tr", /idle.*% of 1 core.*MiB of 2 GiB.*5\dm/);
  await sees("#jobs tbody tr", "RUNNING");
  await sees(".legend", "nap");
  expect(await paintedShare(page)).toBeGreaterThan(0.01);
  await page.locator("canvas").hover();
  await sees(".caption", /job 1, runner 1: (nap|idle)/);
  expect(problems).toEqual([]);
  expect(requests.filter((request) => !request.startsWith(new URL(url).origin))).toEqual([]);

  await page.context().setOffline(true);
  await sees(".banner", "or the tunnel is down");
  await page.context().setOffline(false);
  await sees("header .badge", "Live");

  // No poll can see these: the cluster closes at once.
  await client.mapSettled(
    (x) => {
      console.log(`last words of ${x}`);
      throw new Error("late");
    },
    [7],
  );
  await cluster.close();
  await sees(".banner", /The run finished at .*: 20 done, 1 failed/);
  await sees("#progress", "21 of 21 tasks ended (100%)");
  await page.click("#failures button");
  await sees("#failures pre", "last words of 7");
});

/** Texts whose contrast with what is behind them is under WCAG AA's 4.5. It runs in the page. */
function faintTexts(body) {
  const pen = body.ownerDocument.createElement("canvas").getContext("2d", { willReadFrequently: true });
  const luminanceOf = (colours) => {
    for (const colour of colours) Object.assign(pen, { fillStyle: colour }).fillRect(0, 0, 1, 1);
    const linear = (value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4);
    const [red, green, blue] = [...pen.getImageData(0, 0, 1, 1).data].map((value) => linear(value / 255));
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05;
  };
  const behind = (element) =>
    element ? [...behind(element.parentElement), globalThis.getComputedStyle(element).backgroundColor] : [];
  const hasText = (element) => element.checkVisibility() && [...element.childNodes].some(({ data }) => data?.trim());
  return [...body.querySelectorAll("*")].filter(hasText).flatMap((element) => {
    const ratio = luminanceOf(behind(element)) / luminanceOf([globalThis.getComputedStyle(element).color]);
    return Math.max(ratio, 1 / ratio) < 4.5 ? [element.textContent] : [];
  });
}

test("failures, a lost worker and a stall can be read by keyboard, at 390 px, in both colour schemes", async () => {
  const { cluster, client, directory } = await localClient({ cores: 2 });
  const isFirst = (name) => !existsSync(join(directory, name)) && !appendFileSync(join(directory, name), "");
  await client.mapSettled(function align(sample) {
    console.log(`reading ${sample}`);
    throw new Error(`no reads in ${sample}.fq`, { cause: new RangeError("empty file") });
  }, "liver lung skin bone".split(" "));
  const broken = client.submit(() => JSON.parse("{"));
  await Promise.allSettled([client.submit((x) => x, broken)]);
  await client.map(
    async function fatal() {
      await sleep(200);
      if (!isFirst("killed")) return;
      process.kill(process.ppid, "SIGKILL");
      await sleep(60_000);
    },
    ["heart"],
  );
  client.map(() => sleep(300_000), ["brain"], { name: "stuck" }).catch(() => {});

  const { page, problems, sees } = await open(await cluster.dashboard(), { viewport: { width: 390, height: 800 } });
  await sees("#running tr", "stuck#0 brain");
  await sees(".banner", /A worker was lost: .* job 1.*cut off 1 task: fatal \(heart\)/);
  await sees("#failures li", /4 failedError: no reads in \w+.fqCaused by RangeError: empty file/);
  await sees("#failures li", /1 dependentSyntaxError/);
  await sees("#failures li", /1 retried.*worker was lost.*heart.*then succeeded/);
  await sees("#names tr", '() => JSON.parse("{")');
  await sees("#slowest tr", "heart");

  await page.keyboard.press("Tab");
  await page.keyboard.type("nothing has this");
  for (const id of ["timeline", "failures", "names", "running", "slowest", "workers", "jobs"])
    await sees(`#${id}`, "No match");
  await page.fill("input", "fatal");
  await page.keyboard.press("Tab");
  for (const key of ["ArrowDown", "End"]) await page.keyboard.press(key);
  await sees(".caption", /job 1, runner \d: fatal, cut off after/);
  await page.fill("input", "bone");
  for (const key of ["Tab", "Enter"]) await page.keyboard.press(key);
  await sees("#failures pre", /^reading bone\s*$/);
  await page.fill("input", "");

  // A new job sorts before the troubled one, and a new kind of failure makes the section above it longer.
  const log = page.locator('#jobs [data-unfold="job:1"]');
  await log.focus();
  const { y } = await log.boundingBox();
  await cluster.scale({ jobs: 2 });
  await client.exec("false").catch(() => {});
  await sees("#failures li", "exit code 1");
  await sees("#jobs tr:last-child", /^3/);
  expect(await page.locator(":focus").getAttribute("data-unfold")).toBe("job:1");
  expect(Math.abs((await log.boundingBox()).y - y)).toBeLessThan(2);

  await sees('[data-tile="Throughput"] strong', /^0\/s$/);
  await sees('[data-tile="Time left"] strong', "cannot tell");
  expect(await page.locator("html").evaluate((html) => html.scrollWidth)).toBe(390);
  for (const colorScheme of ["light", "dark"]) {
    await page.emulateMedia({ colorScheme });
    expect(await page.locator("body").evaluate(faintTexts)).toEqual([]);
  }
  expect(problems).toEqual([]);
});

test("hostile names, errors and logs stay text, live and in a report", async () => {
  const { cluster, client, directory } = await localClient();
  const task = (text) => {
    console.log(`\x1b[31m${text}`);
    throw new Error(text + "x".repeat(2000));
  };
  await client.mapSettled(task, [HOSTILE]);
  await client.exec(HOSTILE).catch(() => {});
  await joinCrowd(cluster.connectionFile, 1, () => HOSTILE);
  const report = pathToFileURL(await cluster.report(join(directory, "run.html")));

  for (const url of [await cluster.dashboard(), report]) {
    const { page, problems, requests, sees } = await open(url);
    await page.click("#jobs button");
    await page.click("#failures button");
    for (const selector of [
      "#workers td",
      "#jobs pre",
      "#failures .name",
      "#failures .item",
      "#names td",
      "#failures .message",
      "#failures pre",
      ".legend",
    ]) {
      await sees(selector, selector === "#failures pre" ? "</script>" : HOSTILE);
    }
    await sees('#failures pre[aria-label$="output"]', HOSTILE);
    expect((await page.locator("pre").allTextContents()).join()).not.toContain("[31m");
    expect([await page.title(), await page.locator("img").count(), problems]).toEqual(["batchpool", 0, []]);
    for (const width of [1200, 900, 390]) {
      await page.setViewportSize({ width, height: 800 });
      expect(await page.locator("html").evaluate((html) => html.scrollWidth - html.clientWidth)).toBe(0);
    }
    if (url === report) expect(requests).toEqual([report.href]);
  }
});

test("a report made after closing follows the reader's colours, and gives advice", async () => {
  const { cluster, client, directory } = await localClient({ memory: "8GB" });
  await client.map((x) => x, range(1000));
  await cluster.close();
  const report = pathToFileURL(await cluster.report(join(directory, "run.html")));
  const backgrounds = [];
  for (const colorScheme of ["light", "dark"]) {
    const { page, sees } = await open(report, { colorScheme });
    await sees('[data-tile="Done"] strong', "1,000");
    await sees("#advice code", 'memory: "256MB"');
    backgrounds.push(await page.locator("body").evaluate((body) => globalThis.getComputedStyle(body).backgroundColor));
  }
  expect(backgrounds).toEqual(["rgb(244, 245, 247)", "rgb(15, 19, 26)"]);
});

test("a wrong token and a foreign host name get nothing", async () => {
  const { cluster } = await localClient({}, 0);
  const url = await cluster.dashboard();
  for (const refused of [urlOf(url, "/", { token: "wrong" }), url.replace("127.0.0.1", "foreign.test")]) {
    const { page, status } = await open(refused);
    expect([status, await page.locator("main").count()]).toEqual([403, 0]);
  }
});

test("with a million tasks and 2,000 workers, the page stays small and answers", async () => {
  const { cluster, client } = await localClient({}, 0);
  await joinCrowd(cluster.connectionFile, 2000);
  const url = await cluster.dashboard();
  const { page, problems, sees } = await open(url);
  const results = await client.map((x) => x, range(1_000_000), { progress: false });
  expect(results.every((result, index) => result === index)).toBe(true);

  await sees('[data-tile="Done"] strong', "1,000,000");
  await sees('[data-tile="Workers"] strong', "2,000");
  await sees(".caption", "2,000 runners.");
  expect(await paintedShare(page)).toBeGreaterThan(0);
  expect(await page.locator("*").count()).toBeLessThan(1000);
  expect((await (await fetch(urlOf(url, "/snapshot"))).text()).length).toBeLessThan(2_000_000);
  await page.click("#workers button:has-text('Next')");
  await sees("#workers .pager", "21–40 of 2,000");
  await page.fill("input", "node1999");
  await sees(".caption", "1 runner.");
  expect(await page.locator("#workers tbody tr").count()).toBe(1);
  expect(problems).toEqual([]);
});
