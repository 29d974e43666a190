// To be deleted: import from the files below.
export { isAlive, startHeartbeat } from "./heartbeat.js";
export { isRunning, thisProcess, type ProcessIdentity } from "./process-identity.js";
