// Runs an external program, gzip, on many files, to see which of them are repetitive.
import { mkdtemp, rm, stat, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { Client } from "batchpool";
import { startCluster } from "./cluster.js";

// The files go in the working directory, not in /tmp, because the compute nodes must see them.
const directory = await mkdtemp("sequences-");
const files = [];
for (let period = 4; period <= 16_384; period *= 2) {
  const motif = Array.from({ length: period }, () => "ACGT"[Math.floor(Math.random() * 4)]).join("");
  files.push(join(directory, `period ${period}.txt`));
  await writeFile(files.at(-1), motif.repeat(65_536 / period));
}

const cluster = await startCluster();
try {
  const client = new Client(cluster);
  await Promise.all(files.map((file) => client.exec("gzip", ["-9", "-c", file], { stdout: { file: `${file}.gz` } })));
  for (const file of files) {
    const [before, after] = await Promise.all([stat(file), stat(`${file}.gz`)]);
    console.log(`${basename(file)}: ${before.size} bytes to ${after.size}`);
  }
} finally {
  await cluster.close();
  await rm(directory, { recursive: true });
}
