// What would end a detached run although it has left its terminal.
import { userInfo } from "node:os";
import { join } from "node:path";
import { BUILT_IN_SYSTEMS } from "../../../batch/registry.js";
import { listDirectory, readIfPresent } from "../../../host/files.js";

/** A file in a later one replaces one of the same name. */
const SYSTEMD_DIRECTORIES = ["/usr/lib/systemd", "/run/systemd", "/etc/systemd"];

/** A warning, if the run is known not to outlive this session. Sites have other ways that cannot be seen from here. */
export async function warningAboutLogout(): Promise<string | undefined> {
  if ([...BUILT_IN_SYSTEMS.values()].some(({ jobVariables }) => jobVariables.marker in process.env)) {
    return "This shell is in a batch job, and the run will end with that job. To outlive it, use --master.";
  }
  // logind sets this variable in the sessions that it manages.
  if (process.env.XDG_SESSION_ID === undefined) return undefined;
  // Settings that cannot be read are one more thing that cannot be seen from here.
  const isKilled = await isKilledByLogind(SYSTEMD_DIRECTORIES).catch(() => false);
  if (!isKilled) return undefined;
  return "This host kills your processes when you log out (KillUserProcesses), and this run too. To outlive that, use --master.";
}

export async function isKilledByLogind(directories: string[], user = userInfo().username): Promise<boolean> {
  const settings = new Map<string, string[]>();
  for (const path of logindFiles(directories)) {
    const text = (await readIfPresent(path)) ?? "";
    for (const [, name = "", value = ""] of text.matchAll(/^[ \t]*(Kill\w+)[ \t]*=(.*)$/gm)) {
      const words = value.split(/\s+/).filter(Boolean);
      // Each line adds to a list, and an empty one clears it.
      settings.set(name, words.length === 0 ? [] : [...(settings.get(name) ?? []), ...words]);
    }
  }
  if ((settings.get("KillExcludeUsers") ?? ["root"]).includes(user)) return false;
  const only = settings.get("KillOnlyUsers") ?? [];
  if (only.length > 0) return only.includes(user);
  return /^(yes|true|on|1)$/i.test(settings.get("KillUserProcesses")?.at(-1) ?? "");
}

/** In the order in which logind reads them. */
function logindFiles(directories: string[]): string[] {
  const dropIns = new Map<string, string>();
  for (const directory of directories.map((parent) => join(parent, "logind.conf.d"))) {
    for (const name of listDirectory(directory)) dropIns.set(name, join(directory, name));
  }
  const names = [...dropIns.keys()].filter((name) => name.endsWith(".conf")).sort();
  return [
    ...directories.map((directory) => join(directory, "logind.conf")),
    ...names.map((name) => dropIns.get(name)!),
  ];
}
