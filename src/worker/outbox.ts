import type { Message } from "../protocol/encoding.js";
import type { Output, Report, Saved, Sent } from "../protocol/worker-messages.js";
import type { Outcome } from "../values/types.js";
import type { ReportDelay } from "./core/events.js";
import type { LocalValueCache } from "./local-value-cache.js";

/** The longest that a report waits for others, so that a large node sends few messages. */
const MOMENT_MS = 5;

/** What is said of a slot's tasks. The scheduler must get it in order. */
export type SlotNews = Report | Sent | Saved;

/** Gathers the reports and the output that go to the scheduler, and sends them in few messages. */
export class Outbox {
  readonly #send: (messages: Message[]) => void;
  readonly #cache: LocalValueCache | undefined;
  /** For each slot that is uploading large outcomes, the end of its last upload. */
  readonly #uploads = new Map<number, Promise<void>>();
  #outputs: Output[] = [];
  #news: SlotNews[] = [];
  #immediate: NodeJS.Immediate | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(send: (messages: Message[]) => void, cache: LocalValueCache | undefined) {
    this.#send = send;
    this.#cache = cache;
  }

  addOutput(output: Output): void {
    this.#outputs.push(output);
    this.#flushAfter("turn");
  }

  /** News that names files on this node waits for their upload, and the slot's later news waits behind it. */
  addNews(slot: number, news: SlotNews, delay: ReportDelay): void {
    const cache = this.#cache;
    const earlier = this.#uploads.get(slot);
    if (cache === undefined || (earlier === undefined && !cache.mustUpload(outcomesOf(news)))) {
      return this.#gather(news, delay);
    }
    const upload = Promise.resolve(earlier).then(async () => {
      const outcomes = await cache.upload(outcomesOf(news));
      if (this.#uploads.get(slot) === upload) this.#uploads.delete(slot);
      this.#gather(news.type === "report" ? { ...news, outcomes } : { ...news, value: outcomes[0] }, delay);
    });
    this.#uploads.set(slot, upload);
  }

  /** Sends what has been gathered. Output goes first, so that what a task printed arrives before its outcome. */
  flush(): void {
    clearImmediate(this.#immediate);
    clearTimeout(this.#timer);
    this.#immediate = undefined;
    this.#timer = undefined;
    const messages = (this.#outputs as Message[]).concat(this.#news);
    this.#outputs = [];
    this.#news = [];
    if (messages.length > 0) this.#send(messages);
  }

  #gather(news: SlotNews, delay: ReportDelay): void {
    this.#news.push(news);
    this.#flushAfter(delay);
  }

  #flushAfter(delay: ReportDelay): void {
    if (delay === "none") this.flush();
    else if (delay === "turn") this.#immediate ??= setImmediate(() => this.flush());
    else this.#timer ??= setTimeout(() => this.flush(), MOMENT_MS);
  }
}

function outcomesOf(news: SlotNews): Outcome[] {
  return news.type === "report" ? news.outcomes : [news.value];
}
