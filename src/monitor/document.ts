import { hash } from "node:crypto";
import { readFile } from "node:fs/promises";
import { packagePath } from "../common/package.js";
import type { SavedReport } from "./snapshot.js";

/** The whole page as one file. It shows `report` if there is one, and otherwise polls the server that it came from. */
export async function renderDocument(report?: SavedReport): Promise<string> {
  const asset = (name: string): Promise<string> => readFile(packagePath("dist", "dashboard", name), "utf8");
  const [script, style] = await Promise.all([asset("page.js"), asset("page.css")]);
  // With this policy, users' text could run nothing and fetch nothing even if a bug let it be taken for markup.
  const policy =
    `default-src 'none'; script-src ${hashOf(script)}; style-src ${hashOf(style)}; img-src data:; ` +
    `connect-src ${report ? "'none'" : "'self'"}; base-uri 'none'; form-action 'none'`;
  const data = JSON.stringify(report ?? null).replaceAll("<", "\\u003c");
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>batchpool</title>
<link rel="icon" href="data:,">
<style>${style}</style>
</head>
<body>
<noscript>This page needs JavaScript.</noscript>
<script type="application/json" id="report">${data}</script>
<script>${script}</script>
</body>
</html>
`;
}

function hashOf(text: string): string {
  return `'sha256-${hash("sha256", text, "base64")}'`;
}
