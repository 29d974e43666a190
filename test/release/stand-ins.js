// Shell scripts in place of the batch commands, since the quick tests have no batch system.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const SCRIPTS = {
  sbatch: `for word; do case $word in --comment=*) tag=\${word#*=};; esac; done
    echo "7|PENDING|4102444800|N/A|0|Priority|$tag" >>"$here/queue"; echo 7`,
  squeue: 'cat "$here/queue" 2>/dev/null; true',
  scancel: 'echo "$*" >>"$here/cancelled"; : >"$here/queue"',
  sinfo: `echo 'lab|batch*|n1|mixed|2/6/0/8|16000|4000|gpu:a100:2|gpu:a100:1(IDX:0)|up|1:00:00|1-4|UNLIMITED|'
    echo 'lab|long|n2|idle+drain|0/0/4/4|8000|0|(null)|gpu:0|up|infinite|1-infinite|2|'`,
  sacct: `case $* in *JobName*) ;; *) exit 0;; esac
    echo '7_1|FAILED|3:0|100|100|120|220|01:00:00|||cpu=2,mem=1G|2|01:40.000|n[1-2]|batch|fit'
    echo '7_1.batch|FAILED|3:0|100|120|120|220||524288K|mem=512M|cpu=2,mem=1G|2|01:40.000|n1||batch'
    echo '7_2|COMPLETED|0:0|50|100|130|180|01:00:00|||cpu=2,mem=1G|2|00:25.000|n1|batch|fit'`,
  qsub: "case $* in *-terse*) echo 7;; *) echo 7.server;; esac",
  msub: "echo 7",
  bsub: 'cat >/dev/null; echo "Job <7> is submitted to queue <normal>."',
  condor_submit: 'cat >/dev/null; echo "7.0 - 7.0"',
};
/** These say nothing. They are here so that a real command of that name is never run. */
const SILENT =
  "srun scontrol sacctmgr qstat qdel qacct qconf qselect canceljob showq checkjob bjobs bkill bhist bacct condor_q condor_rm condor_history";

/** Writes the commands into `directory`, where they also keep `queue` and `cancelled`. Gives a PATH that has them. */
export function installStandIns(directory) {
  mkdirSync(directory, { recursive: true });
  for (const name of [...Object.keys(SCRIPTS), ...SILENT.split(" ")]) {
    const text = `#!/bin/sh\nhere=$(dirname "$0")\n${SCRIPTS[name] ?? ""}\n`;
    writeFileSync(join(directory, name), text, { mode: 0o755 });
  }
  return `${directory}:${process.env.PATH}`;
}
