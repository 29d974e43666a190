// To be deleted: import from host/files.ts.
export { readIfPresent as readFresh } from "../host/files.js";
