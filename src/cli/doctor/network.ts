import { networkInterfaces } from "node:os";
import type { ClusterSettings } from "../../cluster/definition.js";
import { chooseNetwork } from "../../cluster/network.js";
import { messageOf } from "../../common/errors.js";
import type { Network, Probe } from "../../protocol/reach.js";
import { failed, passed, type DoctorContext, type Finding } from "./finding.js";

/** Gives a finding only if `interface` is wrong. Whether the nodes reach it shows in the trial. */
export function checkInterface({ definition: { settings } }: DoctorContext): Finding[] {
  try {
    if (settings.interface !== undefined) chooseNetwork(settings);
    return [];
  } catch (error) {
    return [failed("network", messageOf(error), "interface", "must be an interface of this host.")];
  }
}

/** The chosen addresses and then all others, so that the job can tell which would work if the chosen ones do not. */
export function trialNetwork(settings: ClusterSettings): Network {
  const chosen = chooseNetwork(settings).advertise;
  const all = chooseNetwork({}).advertise;
  return { bind: "*", advertise: [...new Set([...chosen, ...all])] };
}

/** `probes` say what came of trying each of the trial's addresses from `node`. */
export function judgeAddresses({ definition }: DoctorContext, node: string, probes: Probe[]): Finding {
  const chosen = definition.chooseNetwork().advertise;
  const working = probes.filter(({ problem }) => problem === undefined).map(({ host }) => host);
  const details = probes.map(describeProbe).join("\n");
  const taken = chosen.find((host) => working.includes(host));
  if (taken) return passed("network", `From ${node}, workers take ${taken}.\n${details}`);

  const message = `From ${node}, the scheduler cannot be reached at ${chosen.join(" or ")}.\n${details}`;
  if (definition.settings.host !== undefined) {
    return failed("network", message, "host", `must be left out, or one of: ${working.join(", ")}.`);
  }
  return failed(
    "network",
    message,
    "interface",
    `must be left out, or one of: ${working.map(interfaceOf).join(", ")}.`,
  );
}

/** Such as "ib0 10.1.0.4: answers". */
function describeProbe({ host, problem }: Probe): string {
  const name = interfaceOf(host);
  return `${name === undefined ? host : `${name} ${host}`}: ${problem ?? "answers"}`;
}

function interfaceOf(host: string): string | undefined {
  for (const [name, addresses = []] of Object.entries(networkInterfaces())) {
    if (addresses.some(({ address }) => address === host)) return name;
  }
  return undefined;
}
