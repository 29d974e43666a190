// The script whose run wrote run/record. It was killed while its last command ran. Neither may change.
import { Client, LocalCluster } from "batchpool";

const cluster = new LocalCluster({ cores: 1, runName: "night" });
const client = new Client(cluster, { progress: false });
function parse(text) {
  console.log(`parsing ${text}`);
  try {
    return JSON.parse(text);
  } catch (cause) {
    throw new Error("bad sample", { cause });
  }
}
await client.mapSettled(parse, ["1", "{", "3"], { retries: 1 });
await client.exec("sh", ["-c", "echo out; echo err >&2"]);
await client.exec("sh", ["-c", `sleep 2; kill -9 ${process.pid}; sleep 60`]);
