import { networkInterfaces, type NetworkInterfaceInfo } from "node:os";
import { invalidOption } from "../common/errors.js";
import type { Network } from "../protocol/reach.js";

export const LOOPBACK: Network = { bind: "127.0.0.1", advertise: ["127.0.0.1"] };

/** The usual names of a cluster's internal networks, best first. Other interfaces come after these. */
const PREFERRED_INTERFACES = ["bond0", "ib0", "hsn0", "eth0"];
const LINK_LOCAL_PREFIX = "169.254.";

type Interfaces = NodeJS.Dict<Pick<NetworkInterfaceInfo, "address" | "family" | "internal">[]>;

interface InterfaceAddress {
  name: string;
  address: string;
  internal: boolean;
}

/**
 * Where to listen, given the options `interface` and `host`. Node's list of interfaces has only those that are up, and
 * takes a hundredth of the time of systeminformation's.
 */
export function chooseNetwork(
  { interface: names, host }: { interface?: readonly string[]; host?: string },
  interfaces: Interfaces = networkInterfaces(),
): Network {
  const available = ipv4Addresses(interfaces);
  if (names === undefined) {
    const advertise = host ? [host] : rankAddresses(available);
    return advertise.length > 0 ? { bind: "*", advertise } : LOOPBACK;
  }

  const named = names.flatMap((wanted) => available.filter(({ name }) => name === wanted));
  const addresses = named.map(({ address }) => address);
  const [first, ...others] = addresses;
  if (first === undefined) {
    const known = available.map(({ name, address }) => `${name} (${address})`).join(", ");
    const fix = `This host has no such interface with an IPv4 address. Leave it out, or use one of: ${known}.`;
    throw invalidOption("interface", names.length === 1 ? names[0] : names, fix);
  }
  return { bind: others.length === 0 ? first : "*", advertise: host ? [host] : addresses };
}

function ipv4Addresses(interfaces: Interfaces): InterfaceAddress[] {
  return Object.entries(interfaces).flatMap(([name, addresses = []]) =>
    addresses.filter(({ family }) => family === "IPv4").map(({ address, internal }) => ({ name, address, internal })),
  );
}

/** The addresses that another host might reach, best first. */
function rankAddresses(available: InterfaceAddress[]): string[] {
  const rank = ({ name }: InterfaceAddress): number => {
    const index = PREFERRED_INTERFACES.indexOf(name);
    return index === -1 ? PREFERRED_INTERFACES.length : index;
  };
  return available
    .filter(({ address, internal }) => !internal && !address.startsWith(LINK_LOCAL_PREFIX))
    .sort((a, b) => rank(a) - rank(b))
    .map(({ address }) => address);
}
