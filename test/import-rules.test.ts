// The linter's own rules, under the project's configuration, on imports that the source must not have.
import { ESLint } from "eslint";
import typescript from "typescript-eslint";
import { expect, test } from "vitest";

const eslint = new ESLint({ overrideConfig: typescript.configs.disableTypeChecked });

test.each([
  ["worker/core/slot.ts", "../../common/units.js", []],
  ["worker/core/slot.ts", "node:fs", ["imports/no-io"]],
  ["worker/core/slot.ts", "../../host/log-tail.js", ["imports/no-io"]],
  ["worker/core/slot.ts", "../../protocol/pipe/messages.js", ["imports/no-io"]],
  ["scheduler/core/tasks.ts", "../../common/notify.js", ["imports/no-io"]],
  ["cluster/policy/job.ts", "../../common/timer.js", ["imports/no-io"]],
  ["host/files.ts", "../cli/table.js", ["imports/directions"]],
  ["host/files.ts", "./process-record.js", ["imports/no-cycles"]],
])("%s importing %s breaks %j", async (file, specifier, rules) => {
  const [{ messages }] = await eslint.lintText(`import "${specifier}";\n`, { filePath: `src/${file}` });
  expect(messages.map(({ ruleId }) => ruleId)).toEqual(rules);
});
