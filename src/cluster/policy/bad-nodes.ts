import { BAD_NODE_MS } from "./tuning.js";
import type { AddInstruction } from "./types.js";

interface Suspect {
  failures: number;
  failedAt: number;
}

/**
 * The nodes on which a pool's jobs have failed to start. Such a node is always free, so it would get every new job.
 *
 * After one failure, a node is avoided only while none of the pool's jobs runs. That finds out whether the node or the
 * script is at fault, and cannot leave a job waiting behind the pool's own. After two it is avoided by all new jobs.
 */
export class BadNodes {
  readonly #instruct: AddInstruction;
  readonly #suspects = new Map<string, Suspect>();
  readonly #reported = new Set<string>();

  constructor(instruct: AddInstruction) {
    this.#instruct = instruct;
  }

  isSuspect(node: string, now: number): boolean {
    return now - (this.#suspects.get(node)?.failedAt ?? -Infinity) < BAD_NODE_MS;
  }

  /** The nodes that a job which is submitted now should keep off. */
  toAvoid({ hasRunningJob }: { hasRunningJob: boolean }, now: number): string[] {
    const leastFailures = hasRunningJob ? 2 : 1;
    const suspects = [...this.#suspects].filter(([node]) => this.isSuspect(node, now));
    return suspects.filter(([, { failures }]) => failures >= leastFailures).map(([node]) => node);
  }

  onFailure(node: string, now: number): void {
    const earlierFailures = this.isSuspect(node, now) ? (this.#suspects.get(node)?.failures ?? 0) : 0;
    this.#suspects.set(node, { failures: earlierFailures + 1, failedAt: now });
  }

  onWorkerJoined(node: string): void {
    this.#suspects.delete(node);
  }

  /** The batch system has accepted a job that keeps off these nodes. The user is told of each once. */
  onAvoided(nodes: readonly string[]): void {
    for (const node of nodes) {
      if (this.#reported.has(node)) continue;
      this.#reported.add(node);
      this.#instruct({
        type: "notify",
        message: `Keeping new jobs off the node ${node}, where a job failed to start.`,
      });
    }
  }

  clear(): void {
    this.#suspects.clear();
  }
}
