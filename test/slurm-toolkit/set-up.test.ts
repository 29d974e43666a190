import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, truncateSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import fc from "fast-check";
import { afterAll, expect, test } from "vitest";
import { findSetUp } from "../../src/slurm-toolkit/set-up/set-up.js";
import { scratchDirectory } from "../support/scratch.js";

const FILES = {
  "tools.sh": "export TOOLS=/opt/tools\nenable() { module load $1; }\nrun_all() { ./fit; }\n",
  "env.sh": "module load a\n./fit --all\n",
  "nested.sh": "source env.sh\n",
  "itself.sh": "source itself.sh\nsource itself.sh\n",
  "params.sh": "SAMPLE=$1\n",
  "genome.fa": "",
  "data/list": "a\n",
};

function project() {
  const directory = scratchDirectory(afterAll);
  for (const [name, text] of Object.entries(FILES)) {
    mkdirSync(dirname(join(directory, name)), { recursive: true });
    writeFileSync(join(directory, name), text);
  }
  truncateSync(join(directory, "genome.fa"), 2_000_000);
  return directory;
}

const PROJECT = project();

const prologueOf = (statements, directory = PROJECT) =>
  findSetUp(statements.join("\n"), directory).kept.map(({ text }) => text);

test.each([
  "set -euo pipefail",
  'eval "$(conda shell.bash hook)"',
  "eval `/usr/bin/modulecmd bash load gcc`",
  "source <(~/bin/micromamba shell hook -s bash)",
  'source "$(conda info --base)/etc/profile.d/conda.sh"',
  ". ~/.bashrc",
  "source /opt/gromacs/2024.sh",
  "source tools.sh",
  "eval export A=1",
  "module load a \\\n  b # it's needed",
  "module --force purge > /dev/null 2>&1",
  'if [ -f x ]; then\n  source x\nelse\n  echo "no; x"\nfi',
  "for m in a b; do module load $m; done",
  'case "$(hostname)" in\n  gpu*|"big one") module load cuda ;;\n  (*) module load gcc\nesac',
  "[[ $HOSTNAME =~ ^(a|b) && -d /opt ]] && export SITE=a",
  "DAY=$(date +%F | cut -c 1-3)",
  "IP=$(hostname -I | awk '{print $1}')",
  'export NOTE="$(echo "a; ./fit")" B=\'$(./fit)\'',
  "NOTE=$(cat <<'END'\n$(./fit) isn't run\nEND\n)",
  "LIST=(a # it's the first\n  b)",
  "N=${1:-4}",
  ": ${N:=4}",
  "N=$((SLURM_CPUS_PER_TASK * (1 + 1)))",
  "N=$(wc -l < data/list)",
  "cd /data || exit",
  'cd /data || { echo "no data" >&2; exit 1; }',
])("%s is set-up, and is kept whole", (statement) => {
  expect(prologueOf(["echo start", "cp a b", "# it's a note", statement, "./fit"])).toEqual([statement]);
});

test.each([
  'line="./fit --all"; eval $line',
  'eval "$(./fit)"',
  'eval "$(conda shell.bash hook); ./fit"',
  "eval ./fit",
  "RESULT=$(./fit)",
  'export RESULT="score: $(echo "$(./fit)")"',
  "RESULT=`./fit`",
  "RESULT=${CACHED:-$(./fit)}",
  "RESULT=$(( $(./fit) + 1 ))",
  "RESULTS=($(./fit))",
  "RESULT=$(cat <<END\n$(./fit)\nEND\n)",
  "RESULT=$(case a in a) ./fit;; esac)",
  "RESULT=$(grep -c A genome.fa)",
  "mapfile RESULT < <(./fit)",
  "cd $(./fit)",
  "source env.sh",
  ". ./nested.sh",
  "source itself.sh",
  "source analysis.sh",
  "source /dev/stdin <<END\n./fit\nEND",
  "source tools.sh; run_all",
  "main() {\n  module load a\n  ./fit\n}\nmain",
  "function use\n{\n  ./fit\n}\nuse",
  "(cd data && ./fit)",
  "{ cd data; ./fit; }",
  "if ./fit; then export DONE=1; fi",
  "for s in a b; do export S=$s; ./fit; done",
  "for i in 1 2 3; do fit=$((fit + i)); done",
  "[ -e out ] || ./fit",
  "N=1 ./fit &",
  "bash <<END\nexport A=1\n./fit\nEND",
  "bash <<END &\nexport A=./fit\nEND",
  "bash <<A; bash <<-B\nX=./fit\nA\nY=./fit\n\tB",
  "X=$(./test fit)",
  "trap './fit; rm -r $TMPDIR' EXIT",
  "exec > fit.log 2>&1",
  "if [ -e fit.out ]; then exit; else export A=1; fi",
  "exit 0\nexport A=fit",
])("nothing of the work in %j is kept", (work) => {
  const harmless = /^(line=.*|source tools.sh)$/;
  for (const after of [[], ["./report"], ["srun ./report"]]) {
    const kept = prologueOf(["module load first", work, ...after]);
    expect(kept.filter((text) => !harmless.test(text))).toEqual(["module load first"]);
  }
});

// In these scripts, a statement that starts with "+" is kept.
test.each([
  ["+conda activate a", "./fit", "conda deactivate", "scontrol show job $SLURM_JOB_ID"],
  ["+conda activate a", "./fit", "conda deactivate", "export PHASE=2", "./report"],
  ["+conda activate a", "./fit", "conda activate plots", "./report"],
  ["+conda activate a", "./fit", "conda deactivate", "srun cp out /data"],
  ["+conda activate a", "./prepare", "+conda deactivate", "+conda activate b", "srun ./fit"],
  ["+source venv/bin/activate", "gzip big", "deactivate"],
  ["+module load a", "sort big > out", "module purge", "./report"],
  ["+cd data", "./fit", "cd ..", "./report"],
  ["+export MODE=a", "./fit", "export MODE=b", "./fit"],
  ["+module load a", "./fit", "export LATE=1", "gzip out", "rm -r tmp"],
  ["+module load a", "srun ./fit", "module load R", "Rscript plot.R"],
  ["myquota", "+module purge", "+module load a", "./fit"],
  ["tidy() { rm -r tmp; }", "trap tidy EXIT", "+module load a", "./fit"],
])("tear-down is not kept: %j, %j, %j", expectKept);

test.each([
  ["+WORK=/scratch/$SLURM_JOB_ID", '+/bin/mkdir -p "$WORK/in"', "cp a $WORK", '+cd "$WORK" || exit 1', "./fit"],
  ["+WORK=$(mktemp -d)", "cp a $WORK", "+cd $WORK", "./fit"],
  ["cp a $SLURM_TMPDIR", "+cd $SLURM_TMPDIR", "./fit"],
  ["./prepare", "+cd data", "+cd $SLURM_SUBMIT_DIR", "srun ./fit"],
  ["+W=/scratch/$SLURM_JOB_ID", "install -d $W", "cd $W", "source tools.sh", "export OUT=$PWD/out", "./fit"],
  ["+W=/scratch/$SLURM_JOB_ID", "+mkdir -p $W", "cp -r data $W", "cd ${W}/data", "+cd /data", "./fit"],
  ["./prepare", "cd made-by-it", "./fit"],
  ["tar xf code.tar", "cd code", "+module load a", "./fit"],
  ["virtualenv $SLURM_TMPDIR/env", "source $SLURM_TMPDIR/env/bin/activate", "+export A=1", "./fit"],
  ["conda create -y -n fresh", "conda activate fresh", "./fit"],
  ["cat > tools.sh <<END\nexport A=1\nEND", "source tools.sh", "./fit"],
  ["hostname > hosts", "N=$(wc -l < hosts)", "./fit"],
  ["source env.sh", "conda activate a", "export P=$FROM_THAT_FILE/bin", "+export A=1", "./fit"],
  ["source params.sh", "cd runs/${SAMPLE:-none}", "./fit"],
  ["module load python/$1", "conda activate a", "./fit"],
  ["N=$(./count)", "export THREADS=$N", "+N=4", "+export RANKS=$N", "srun ./fit"],
  ["read NAME < data/list", "export DIR=$NAME", "./fit"],
  ["while getopts m: o; do MODE=$OPTARG; done", "export MODE", "./fit"],
  ["./prepare", "STATUS=$?", "./fit"],
  ["ID=$((SLURM_ARRAY_TASK_ID + 1))", `export NOTE="it's $ID, isn't it"`, "./fit"],
  ["export PATH=$2/bin:$PATH", "+PATH=/opt/bin:$PATH", "./fit"],
  ["+prepare() { module load $1; }", "unused() { module load b; }", "+prepare a", "./fit"],
  ["+source tools.sh", "+enable cuda", "./fit"],
  ["prepare() { module load b; }", "[ -e x ] && echo && ./check && prepare", "./fit"],
  ['+hook="$(/opt/conda/bin/conda shell.bash hook)"', '+if [ $? -eq 0 ]; then eval "$hook"; fi', "./fit"],
])("a line is kept only with what it depends on: %j, %j, %j", expectKept);

function expectKept(...statements) {
  const kept = statements.filter((text) => text.startsWith("+")).map((text) => text.slice(1));
  expect(prologueOf(statements.map((text) => text.replace(/^\+/, "")))).toEqual(kept);
}

test("set-up is cut from the chain that leads to the work", () => {
  expect(prologueOf(["module load a && X=1 && time ./fit && export DONE=1"])).toEqual(["module load a && X=1"]);
});

test("every worker can make the script's directories", () => {
  expect(prologueOf(["mkdir out && /bin/mkdir -p a/b", "./fit"])).toEqual(["mkdir -p out && /bin/mkdir -p a/b"]);
});

test("under bash, a prologue never runs the work, and succeeds if its script does", () => {
  const statement = fc.constantFrom(
    ...["A=1", "B=$A", "A=$($FIT)", "C=$1", "D=$C$B", "$FIT", "eval $FIT", "f() { E=$A; }; f", "g() { $FIT; }; g"],
    ...["mkdir -p w", "install -d w", "cd w", "cp -r $DATA w", "echo F=1 > vars.sh", ". ./vars.sh", "G=$F"],
    ...["if [ $A ]; then H=1; else $FIT; fi", "I=$H", "[ -d w ] && cd w"],
  );
  const run = (lines, cwd) => {
    const env = { PATH: process.env.PATH, FIT: join(cwd, "fit"), DATA: join(cwd, "data") };
    return spawnSync("bash", ["--norc", "-euc", lines.join("\n"), "job", ...(lines.includes("#whole") ? ["x"] : [])], {
      cwd,
      env,
    });
  };
  const root = scratchDirectory();
  let count = 0;
  const newDirectory = () => {
    const directory = join(root, String(count++));
    mkdirSync(join(directory, "data"), { recursive: true });
    writeFileSync(join(directory, "fit"), `#!/bin/sh\necho 1; : >${directory}/ran\n`, { mode: 0o755 });
    return directory;
  };
  const property = fc.property(fc.array(statement, { minLength: 2, maxLength: 5 }), (statements) => {
    fc.pre(run(["#whole", ...statements], newDirectory()).status === 0);
    const directory = newDirectory();
    const { status, stderr } = run([...prologueOf([...statements, "$FIT"], directory), "true"], directory);
    expect([status, String(stderr), existsSync(join(directory, "ran"))]).toEqual([0, "", false]);
  });
  fc.assert(property, { seed: 1, numRuns: 25 });
});

test("any text is read", () => {
  const unit = fc.constantFrom(
    ..."\n;&|(){}<>\"'`$\\#= a",
    "$(",
    "<<",
    "((",
    "if ",
    "case a in ",
    "f()",
    "eval ",
    "[[ ",
  );
  const directory = scratchDirectory();
  const property = fc.property(fc.string({ unit, maxLength: 30 }), (text) => {
    for (const kept of prologueOf([text], directory)) expect(text).toContain(kept);
  });
  fc.assert(property, { seed: 2, numRuns: 500 });
  for (const opening of ["$(", "${", '"$(', "(", "eval "])
    expect(prologueOf([`${opening.repeat(200)}./fit`])).toEqual([]);
});
