// A runner's watchdog (see spawn-runner.ts) starts this program when the worker has died.
import { killRunner } from "../host/kill.js";

await killRunner(Number(process.argv[2]));
