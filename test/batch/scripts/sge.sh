#!/usr/bin/env bash
#$ -N sweep
#$ -q batch
#$ -P p2
#$ -A p1
#$ -pe smp 4
#$ -l mem_free=512M
#$ -l h_rt=01:30:01
#$ -o /logs/worker-$JOB_ID.log
#$ -j y
#$ -S /bin/bash
#$ -cwd
#$ -V

# Grid Engine ignores the shebang, runs a job again on status 99, and keeps it in the queue on 100.
if [ "${1-}" != inner ]; then
  /usr/bin/env bash "$0" inner
  status=$?; exit $((status == 99 || status == 100 ? 1 : status))
fi
set --
case ${SGE_O_PATH-} in "" | "${PATH-}") ;; *) export PATH="$SGE_O_PATH${PATH:+:$PATH}" ;; esac
case ${BATCHPOOL_JOB_LIBRARY_PATH-} in "" | "${LD_LIBRARY_PATH-}") ;; *) export LD_LIBRARY_PATH="$BATCHPOOL_JOB_LIBRARY_PATH${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}" ;; esac

export BATCHPOOL_JOB_ID="$JOB_ID"
export BATCHPOOL_JOB_START="$(date +%s)"

exec work
