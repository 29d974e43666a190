import { networkInterfaces } from "node:os";
import { chooseNetwork } from "../../cluster/network.js";
import type { Network } from "../../scheduler/server.js";
import { messageOf } from "../../common/errors.js";
import type { Probe } from "../../protocol/reach.js";
import { failed, passed, wordsOf, type Finding, type DoctorContext } from "./finding.js";

export function checkInterface(site: DoctorContext): Finding[] {
  try {
    if (site.options.interface !== undefined) chosenNetwork(site);
    return [];
  } catch (error) {
    return [failed("network", messageOf(error), "interface", "must be an interface of this host.")];
  }
}

/** Every address, so that the job can tell which would work when the chosen ones do not. */
export function trialNetwork(site: DoctorContext): Network {
  return { bind: "*", advertise: [...new Set([...chosenNetwork(site).advertise, ...chooseNetwork({}).advertise])] };
}

/** `probes` are what a node found of each address of the trial. */
export function judgeAddresses(site: DoctorContext, node: string, probes: Probe[]): Finding {
  const lines = probes.map(
    ({ host, problem }) => `${[interfaceOf(host), host].join(" ").trim()}: ${problem ?? "answers"}`,
  );
  const working = probes.filter(({ problem }) => problem === undefined).map(({ host }) => host);
  const chosen = site.system === "local" ? working : chosenNetwork(site).advertise;
  const taken = chosen.find((host) => working.includes(host));
  if (taken) return passed("network", [`From ${node}, workers take ${taken}.`, ...lines].join("\n"));
  const message = [`From ${node}, the scheduler cannot be reached at ${chosen.join(" or ")}.`, ...lines].join("\n");
  return site.options.host === undefined
    ? failed("network", message, "interface", `must be left out, or one of: ${working.map(interfaceOf).join(", ")}.`)
    : failed("network", message, "host", `must be left out, or one of: ${working.join(", ")}.`);
}

function chosenNetwork({ options }: DoctorContext): Network {
  const names = options.interface === undefined ? undefined : wordsOf(options.interface);
  return chooseNetwork({ interface: names, host: options.host as string | undefined });
}

function interfaceOf(host: string): string | undefined {
  return Object.entries(networkInterfaces()).find(([, all]) => all?.some(({ address }) => address === host))?.[0];
}
