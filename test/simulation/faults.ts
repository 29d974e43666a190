import { MINUTE, SECOND } from "./clock.js";
import type { Fault } from "./scenario.js";
import type { World } from "./world.js";

export function strike(world: World, fault: Fault): void {
  world.log?.("fault", fault);
  if (inflict(world, fault)) world.seen.add(fault);
}

/** Whether it found a victim. */
function inflict({ random, clock, scenario, batchSystem, workers, clients }: World, fault: Fault): boolean {
  const toOneOf = <Victim>(victims: Iterable<Victim>, harm: (victim: Victim) => void): boolean => {
    const victim = random.pick([...victims]);
    if (victim !== undefined) harm(victim);
    return victim !== undefined;
  };
  const sessions = [...workers].flatMap(({ session }) => session ?? []);
  switch (fault) {
    case "runner killed": {
      const runners = sessions.flatMap(({ liveRunners }) => liveRunners);
      return toOneOf(runners, (runner) => runner.crash());
    }
    case "worker killed":
      return toOneOf(workers, (worker) => worker.exit(false));
    case "cable pulled":
      return toOneOf(workers, (worker) => worker.pullCable());
    case "link stalled":
      // Any longer, and it would count as broken.
      return toOneOf(sessions, ({ up, down }) => random.pick([up, down]).stall(random.spread(SECOND, 5 * SECOND)));
    case "job cancelled":
      return toOneOf(batchSystem.liveJobs, (job) => batchSystem.end(job, "cancelled"));
    case "job requeued":
      return toOneOf(batchSystem.liveJobs, (job) => batchSystem.end(job, "lost", true));
    case "job omitted":
      return toOneOf(batchSystem.liveJobs, (job) => {
        job.omittedUntil = clock.now + random.spread(SECOND, 10 * MINUTE);
      });
    case "controller down":
      batchSystem.downUntil = clock.now + random.spread(SECOND, 5 * MINUTE);
      return true;
    case "client killed":
      return scenario.clients > 1 && toOneOf(clients, (client) => client.disconnect());
  }
}
