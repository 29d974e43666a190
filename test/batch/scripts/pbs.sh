#!/usr/bin/env bash
#PBS -N sweep
#PBS -q batch
#PBS -A p1
#PBS -l select=1:ncpus=4:mem=2gb:ngpus=2
#PBS -l walltime=01:30:01
#PBS -o /logs/
#PBS -j oe
#PBS -V

exec >>/logs/worker-"$PBS_JOBID".log 2>&1 || exit
case ${PBS_O_PATH-} in "" | "${PATH-}") ;; *) export PATH="$PBS_O_PATH${PATH:+:$PATH}" ;; esac

export BATCHPOOL_JOB_ID="$PBS_JOBID"
export BATCHPOOL_JOB_START="$(date +%s)"

exec work
