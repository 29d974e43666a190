import { randomBytes, timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { finished } from "node:stream/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { invalidOption, messageOf } from "../common/errors.js";
import { renderDocument } from "./document.js";
import type { RunView } from "./run-view.js";

/**
 * The `Host` headers that are accepted. This refuses a page of another site whose name resolves to loopback.
 * Any port passes, since an SSH tunnel may use another than ours.
 */
const LOOPBACK_HOST = /^(127\.0\.0\.1|localhost|\[::1\])(:\d+)?$/i;
/** However many pages are open, a snapshot is taken no more often than this. */
const SNAPSHOT_MS = 250;
const MAX_CONNECTIONS = 256;
/** How long closing waits for open pages to be given the final figures. */
const FAREWELL_MS = 5000;
const EVENT_STREAM = "text/event-stream";

const HEADERS = {
  "cache-control": "no-store",
  "referrer-policy": "no-referrer",
  "x-content-type-options": "nosniff",
  "x-frame-options": "DENY",
};

type Reply = [status: number, body: string, type?: string];

export interface Dashboard {
  /** Includes the token. */
  url: string;
  /** First sends the run's report to the pages that are open. */
  close(): Promise<void>;
}

export async function serveDashboard(view: RunView, port = 0): Promise<Dashboard> {
  const token = randomBytes(24).toString("base64url");
  const page = await renderDocument();
  /** The pages that wait for the end of the run. */
  const listeners = new Set<ServerResponse>();
  let latest = { at: -Infinity, json: Promise.resolve("") };

  function snapshot(): Promise<string> {
    const at = performance.now();
    if (at - latest.at >= SNAPSHOT_MS) latest = { at, json: view.snapshot().then((taken) => JSON.stringify(taken)) };
    return latest.json;
  }

  async function sendFinalReport(): Promise<void> {
    const event = `data: ${JSON.stringify(await view.report())}\n\n`;
    await Promise.allSettled(Array.from(listeners, (response) => finished(response.end(event))));
  }

  async function close(): Promise<void> {
    if (listeners.size > 0) {
      // A page that gets no report says that it has lost its connection, and how to get one.
      await Promise.race([sendFinalReport().catch(() => undefined), sleep(FAREWELL_MS, undefined, { ref: false })]);
    }
    server.close().closeAllConnections();
  }

  async function answer({ url = "", method, headers }: IncomingMessage): Promise<Reply> {
    if (!LOOPBACK_HOST.test(headers.host ?? "")) return [403, "Open this page as localhost or 127.0.0.1."];
    const [path, search] = url.split("?", 2);
    const query = new URLSearchParams(search);
    if (!isSame(query.get("token") ?? "", token)) {
      return [403, "Open the whole URL that you were given, with its token."];
    }
    if (method !== "GET" && method !== "HEAD") return [405, "The dashboard is read-only."];
    if (path === "/") return [200, page, "text/html"];
    if (path === "/snapshot") return [200, await snapshot(), "application/json"];
    if (path === "/end" && method === "GET") return [200, ": The report follows when the run ends.\n\n", EVENT_STREAM];
    let text: string | undefined;
    if (path === "/log") text = await view.jobLog(query.get("job") ?? "");
    if (path === "/output") text = await view.taskOutput(Number(query.get("task") ?? NaN));
    return text === undefined ? [404, "There is no such page, job or task."] : [200, text];
  }

  const server = createServer((request, response) => {
    void answer(request)
      .catch((error): Reply => [500, messageOf(error)])
      .then(([status, body, type = "text/plain"]) => {
        const allow = status === 405 && { allow: "GET, HEAD" };
        response.writeHead(status, { ...HEADERS, ...allow, "content-type": `${type}; charset=utf-8` });
        if (type !== EVENT_STREAM) return void response.end(body);
        response.write(body);
        listeners.add(response.on("close", () => listeners.delete(response)));
      });
  });
  // Other users of this host can connect, and must not use up the driver's file descriptors.
  server.maxConnections = MAX_CONNECTIONS;
  try {
    await once(server.listen(port, "127.0.0.1"), "listening");
  } catch (error) {
    throw invalidOption("port", port, `It cannot be opened (${messageOf(error)}). Choose another, or leave it out.`);
  }
  // Failing to accept a connection is no reason to end the run. The browser tries again.
  server.on("error", () => undefined);
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/?token=${token}`,
    close,
  };
}

function isSame(given: string, secret: string): boolean {
  const givenBytes = Buffer.from(given);
  const secretBytes = Buffer.from(secret);
  return givenBytes.length === secretBytes.length && timingSafeEqual(givenBytes, secretBytes);
}
