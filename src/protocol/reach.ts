import { connect } from "node:net";
import { codeOf } from "../common/errors.js";

/** How long an address that answered waits for a better one that has not. */
const GRACE_MS = 1000;
/** A refusal most likely means that the scheduler is gone. This leaves the others time for one lost packet. */
const AFTER_REFUSAL_MS = 1500;
const GIVE_UP_MS = 4000;

/** Where a scheduler listens. */
export interface Network {
  /** One IPv4 address, or `*`. */
  bind: string;
  /** The addresses that it gives to workers, best first. */
  advertise: string[];
}

/** What came of trying one address: no `problem` means that it answered. */
export interface Probe {
  host: string;
  problem?: string;
}

/** Tries all of `hosts` at once, and stops as soon as the best that answers is known. Their order is kept. */
export function probeHosts(hosts: readonly string[], port: number): Promise<Probe[]> {
  const NO_ANSWER = "no answer";
  const probes: Probe[] = hosts.map((host) => ({ host, problem: NO_ANSWER }));
  return new Promise((resolve) => {
    const timers = [setTimeout(finish, GIVE_UP_MS)];
    const sockets = probes.map((probe) =>
      connect({ host: probe.host, port, family: 4 })
        .on("connect", () => settle(probe, undefined))
        .on("error", (error) => settle(probe, codeOf(error) ?? error.message)),
    );

    function settle(probe: Probe, problem: string | undefined): void {
      probe.problem = problem;
      const best = probes.find((other) => other.problem === undefined || other.problem === NO_ANSWER);
      if (best?.problem === undefined) finish();
      else if (problem === undefined) timers.push(setTimeout(finish, GRACE_MS));
      else if (problem === "ECONNREFUSED") timers.push(setTimeout(finish, AFTER_REFUSAL_MS));
    }

    function finish(): void {
      timers.forEach(clearTimeout);
      for (const socket of sockets) socket.destroy();
      resolve(probes);
    }
  });
}

/** A worker that cannot join writes one of these to its log, beside the sentence, for `batchpool doctor` to find. */
export const JOIN_PROBLEM_CODES = {
  unreadableFile: "[NO_CONNECTION_FILE]",
  unreachableScheduler: "[NO_SCHEDULER]",
} as const;

/** How long a worker goes on trying to reach its scheduler, unless the option `deathTimeout` says otherwise. */
export const DEFAULT_DEATH_TIMEOUT_MS = 60_000;
