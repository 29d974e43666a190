// What a runner's lifeline starts when the worker has died.
import { killRunner } from "../host/processes.js";

killRunner(Number(process.argv[2]));
