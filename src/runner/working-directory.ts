// A task may change the working directory, but the next task must not start there.

/** Where the runner was before the present task changed directory. */
let original: string | undefined;

/** Wraps `process.chdir`, which spares the tasks that never call it a check of the directory. */
export function watchWorkingDirectory(): void {
  const chdir = process.chdir.bind(process);
  process.chdir = (directory) => {
    original ??= process.cwd();
    chdir(directory);
  };
}

export function restoreWorkingDirectory(): void {
  if (original === undefined) return;
  process.chdir(original);
  original = undefined;
}

/** Makes the present directory the one to restore. A module that changes directory as it loads means that to last. */
export function keepWorkingDirectory(): void {
  original = undefined;
}
