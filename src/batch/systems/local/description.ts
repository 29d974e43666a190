import type { SystemDescription } from "../../description.js";
import { LocalAdapter } from "./adapter.js";

/** Only stages have this system, so it is not in the registry. `spool` is the directory that holds its queue. */
export function describeLocalSystem(spool: string): SystemDescription {
  return {
    title: "This machine",
    createAdapter: (_, cleanEnvironment) => new LocalAdapter(spool, cleanEnvironment),
    runsOnThisMachine: true,
  };
}
