let home: string | undefined;

/** Notes where a task was before it changed directory. Asking after each task would cost them all. */
export function watchDirectory(): void {
  const chdir = process.chdir.bind(process);
  process.chdir = (directory) => {
    home ??= process.cwd();
    chdir(directory);
  };
}

/** So that the next task does not start where the last one went. */
export function returnHome(): void {
  if (home === undefined) return;
  process.chdir(home);
  home = undefined;
}

/** A module that changes directory as it loads means that for good. */
export function settleHere(): void {
  home = undefined;
}
