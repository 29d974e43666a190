/**
 * Batch systems send SIGUSR1 as a warning. Unless the signal has a listener, Node answers it by opening its debugger
 * to everyone on the host.
 */
export function keepDebuggerClosed(): void {
  process.on("SIGUSR1", () => {});
}
