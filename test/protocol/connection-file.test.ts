import { join } from "node:path";
import { expect, test } from "vitest";
import { readAnyConnectionFile, readConnectionFile } from "../../src/protocol/connection-file.js";

test("an earlier release's connection file leads `status` and `stop` to its scheduler, and lets no peer join", () => {
  const path = join(import.meta.dirname, "fixtures/connection-1.json");
  expect(readAnyConnectionFile(path)).toMatchObject({ hosts: ["127.0.0.1"], port: 9000 });
  expect(() => readConnectionFile(path)).toThrow(expect.objectContaining({ code: "VERSION_MISMATCH" }));
});
