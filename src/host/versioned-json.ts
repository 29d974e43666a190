// To be deleted: import from process-record.ts.
export {
  createProcessRecord as createStored,
  readProcessRecord as readStored,
  replaceProcessRecord as replaceStored,
  type ProcessRecord,
} from "./process-record.js";
