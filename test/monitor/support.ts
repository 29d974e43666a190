import { readFileSync } from "node:fs";

export function urlOf(dashboard, path, query = {}) {
  const url = new URL(dashboard);
  url.pathname = path;
  for (const [name, value] of Object.entries(query)) url.searchParams.set(name, value);
  return url;
}

export const snapshotAt = async (dashboard) => (await fetch(urlOf(dashboard, "/snapshot"))).json();

export const reportAt = (path) => JSON.parse(/id="report">(.*?)<\/script>/.exec(readFileSync(path, "utf8"))[1]);
