#!/bin/bash --login
#SBATCH --job-name=sweep
#SBATCH --partition=batch
#SBATCH --nodes=3
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=4
#SBATCH --gres=gpu:2
#SBATCH --time=00:10:00
#SBATCH --no-kill
#SBATCH --output=/logs/worker-%A_%a.log
#SBATCH --account="root"

export BATCHPOOL_JOB_ID="${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID"
export BATCHPOOL_JOB_START="$(date +%s)"
cd /project || exit

batchpool_check() {
  # Inside a subshell, a function or a sourced file, only the final status counts, unless `set -e` is about to end the job.
  [[ $BASH_SUBSHELL == 0 && (${#BASH_SOURCE[@]} -le 2 || $- == *e*) ]] || return 0
  local line=$(command -p sed -n "${BASH_LINENO[${#BASH_LINENO[@]} - 2]}s/^ *//p" "${BASH_SOURCE[0]}" 2>/dev/null)
  echo "batchpool: the prologue failed with status $1 at: ${2:-${line:-$BASH_COMMAND}}" >&2
  exit "$1"
}
trap 'batchpool_check $?' ERR
set -E
module load node
trap - ERR
set +E
set +eu

srun --nodes=3 --ntasks=3 --ntasks-per-node=1 --cpus-per-task=4 --export=ALL --kill-on-bad-exit=0 --wait=0 --no-kill work &
batchpool_pid=$!
trap 'kill "$batchpool_pid" 2>/dev/null' INT TERM
batchpool_wait() { batchpool_status=0; wait "$batchpool_pid" || batchpool_status=$?; }
batchpool_wait
while kill -0 "$batchpool_pid" 2>/dev/null; do batchpool_wait; done

rm -rf $SCRATCH/work

exit "$batchpool_status"
