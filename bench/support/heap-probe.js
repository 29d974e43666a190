// Preloaded into a process, this describes its heap to whoever connects to the socket $HEAP_PROBES/PID.
import { createServer } from "node:net";
import { join } from "node:path";
import { getHeapSpaceStatistics } from "node:v8";
import { collectGarbage } from "./garbage.js";

createServer((socket) => {
  collectGarbage();
  const { rss, heapUsed, external } = process.memoryUsage();
  const young = getHeapSpaceStatistics().find(({ space_name }) => space_name === "new_space").physical_space_size;
  socket.end(JSON.stringify({ resident: rss, "live heap": heapUsed, "young generation": young, buffers: external }));
})
  .listen(join(process.env.HEAP_PROBES, String(process.pid)))
  .unref();
