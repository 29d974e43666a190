// A program written against the generic types that 0.2.0 added. It must go on compiling.
import { Client, LocalCluster } from "batchpool";
import { currentTask, perRunner } from "batchpool/task";

const client = new Client(new LocalCluster());
const samples = [{ id: "a", reads: "a.fq" }];

const options = { name: (sample: { id: string }) => sample.id, inputs: (sample: { reads: string }) => [sample.reads] };
export const lengths: number[] = await client.map((sample) => sample.id.length, samples, options);

for await (const settled of client.streamSettled((sample) => sample.id.length, samples)) {
  const id: string = settled.item.id;
  if (settled.status === "fulfilled") console.log(id, settled.value.toFixed());
}

const model = perRunner(
  () => Promise.resolve({ size: 1 }),
  ({ size }) => size.toFixed(),
);

async function resume(): Promise<number> {
  const task = currentTask<{ step: number }>()!;
  await task.save({ step: (task.state?.step ?? 0) + (await model()).size });
  return task.client.submit((x: number) => x + 1, task.attempt);
}

const future = client.submit(resume);
export const attempts: number = (await future.info()).attempts;
export const ranks = client.exec("./solve", [], { ranks: 4, nodes: 2, after: [future], outputs: ["out"] });
