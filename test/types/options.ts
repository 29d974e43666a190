import { createBatchSystem, ensureScheduler, runStage } from "batchpool";

await ensureScheduler({ cluster: { system: "sge", parallelEnvironment: "smp", project: "lab", jobs: 2 } });
await ensureScheduler({ cluster: { system: "htcondor", disk: "1GB", jobExtraDirectives: { rank: "mips" } } });
await ensureScheduler({ cluster: { system: "allocation", srunArgs: ["--label"] } });
// @ts-expect-error a misspelt option
await ensureScheduler({ cluster: { coers: 8 } });

await runStage("fit", [], { system: "local" });
await runStage("fit", [], { system: createBatchSystem("slurm") });
// @ts-expect-error only stages have this system
createBatchSystem("local");
