#!/usr/bin/env bash
#PBS -N sweep
#PBS -q batch
#PBS -A p1
#PBS -l nodes=1:ppn=4:gpus=2
#PBS -l mem=2gb
#PBS -l walltime=01:30:01
#PBS -o /logs/
#PBS -j oe
#PBS -V

exec >>/logs/worker-"$PBS_JOBID".log 2>&1 || exit
case ${PBS_O_PATH-} in "" | "${PATH-}") ;; *) export PATH="$PBS_O_PATH${PATH:+:$PATH}" ;; esac

export BATCHPOOL_JOB_ID="$PBS_JOBID"
export BATCHPOOL_JOB_START="$(date +%s)"

exec work
