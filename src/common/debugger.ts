/** Batch systems send SIGUSR1 as a warning, and Node would answer by opening its debugger to everyone on the host. */
export function keepDebuggerClosed(): void {
  process.on("SIGUSR1", () => {});
}
