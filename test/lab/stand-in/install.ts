import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, vi } from "vitest";
import { joinShell } from "../../../src/common/shell.js";

const PBS = ["qsub", "qselect", "qstat", "qdel"];
const SYSTEMS = {
  pbs: { program: "openpbs.js", commands: [...PBS, "qrerun", "qmove", "qsig", "pbsdsh"] },
  torque: { program: "torque.js", commands: PBS },
  moab: { program: "torque.js", commands: ["msub", "showq", "canceljob"] },
  lsf: { program: "lsf.js", commands: ["bsub", "bjobs", "bkill"] },
};

/** Puts a system's stand-in commands on PATH for the current `describe` block. Its program lists the `switches`. */
export function useStandIn(system, switches = []) {
  let root;
  beforeAll(() => {
    root = mkdtempSync(join(tmpdir(), "batchpool-stand-in-"));
    mkdirSync(join(root, "bin"));
    const program = join(import.meta.dirname, SYSTEMS[system].program);
    for (const command of SYSTEMS[system].commands) {
      const script = `#!/bin/sh\nexec ${joinShell([process.execPath, program, system, command])} "$@"\n`;
      writeFileSync(join(root, "bin", command), script, { mode: 0o755 });
    }
    for (const name of switches) writeFileSync(join(root, name), "");
    vi.stubEnv("STAND_IN_DIR", root);
    vi.stubEnv("PATH", `${join(root, "bin")}:${process.env.PATH}`);
  });
  afterAll(() => {
    vi.unstubAllEnvs();
    rmSync(root, { recursive: true, maxRetries: 5 });
  });
}
