import { randomBytes, timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";
import { invalidOption, messageOf } from "../common/errors.js";
import { renderDocument } from "./document.js";
import type { MonitorSource } from "./source.js";
import { readJobLog, takeSnapshot } from "./take-snapshot.js";

/**
 * The `Host` headers that are accepted. This refuses a page of another site whose name resolves to loopback.
 * Any port passes, since an SSH tunnel may use another than ours.
 */
const LOOPBACK_HOST = /^(127\.0\.0\.1|localhost|\[::1\])(:\d+)?$/i;
/** However many pages are open, a snapshot is taken no more often than this. */
const SNAPSHOT_MS = 250;
const MAX_CONNECTIONS = 256;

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
  close(): void;
}

export async function serveDashboard(source: MonitorSource, port = 0): Promise<Dashboard> {
  const token = randomBytes(24).toString("base64url");
  const page = await renderDocument();
  let latest = { at: -Infinity, json: "" };

  function snapshot(): string {
    const at = performance.now();
    if (at - latest.at >= SNAPSHOT_MS) latest = { at, json: JSON.stringify(takeSnapshot(source, Date.now())) };
    return latest.json;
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
    if (path === "/snapshot") return [200, snapshot(), "application/json"];
    const log = path === "/log" ? await readJobLog(source, query.get("job") ?? "") : undefined;
    return log === undefined ? [404, "There is no such page or job."] : [200, log];
  }

  const server = createServer((request, response) => {
    void answer(request)
      .catch((error): Reply => [500, messageOf(error)])
      .then(([status, body, type = "text/plain"]) => {
        const allow = status === 405 && { allow: "GET, HEAD" };
        response.writeHead(status, { ...HEADERS, ...allow, "content-type": `${type}; charset=utf-8` }).end(body);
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
    close: () => server.close().closeAllConnections(),
  };
}

function isSame(given: string, secret: string): boolean {
  const givenBytes = Buffer.from(given);
  const secretBytes = Buffer.from(secret);
  return givenBytes.length === secretBytes.length && timingSafeEqual(givenBytes, secretBytes);
}
