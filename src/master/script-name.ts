// How the scripts of master jobs are named, in the directory of the cluster that submits them.

/** `number` counts that cluster's master jobs, from 1. */
export function masterScriptName(number: number): string {
  return number > 1 ? `master-${number}.sh` : "master.sh";
}

export function isMasterScriptName(name: string): boolean {
  return /^master(-\d+)?\.sh$/.test(name);
}
