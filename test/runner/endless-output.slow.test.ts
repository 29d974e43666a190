import { expect, test } from "vitest";
import { localClient } from "../support/local.js";

test.each([
  ["NULs", "cat /dev/zero", "4GB"],
  ["invalid UTF-8, on a small worker", "tr '\\0' '\\377' </dev/zero", "200MB"],
])("endless %s is reported as beyond the default `maxBuffer`", async (_, script, memory) => {
  const { client } = await localClient({ memory });
  const { code, isMaxBuffer, message } = await client.exec("sh", ["-c", script]).catch((error) => error);
  expect({ code, isMaxBuffer }).toEqual({ code: "COMMAND_FAILED", isMaxBuffer: true });
  expect(message).toContain("larger than 100000000 characters");
});
