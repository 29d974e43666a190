// Only a task that starts programs can lose one, to the kernel or to the end of its job. Other tasks take a quicker path.

/** Node's list is not documented, and may go. */
const { moduleLoadList } = process as { moduleLoadList?: string[] };
let searchedModules = 0;
let hasLoadedChildProcess = false;

/** Whether any code of this runner has loaded node:child_process. This is asked after every task. */
export function mayStartPrograms(): boolean {
  if (moduleLoadList === undefined) return true;
  if (moduleLoadList.length > searchedModules) {
    searchedModules = moduleLoadList.length;
    hasLoadedChildProcess = moduleLoadList.includes("NativeModule child_process");
  }
  return hasLoadedChildProcess;
}
