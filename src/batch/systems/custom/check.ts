import { invalidOption, type BatchpoolError } from "../../../common/errors.js";
import type { BatchSystem } from "../../system.js";

/** `name` and `outcomes` are not here: without them, messages only say less. */
const COMMANDS = ["submit", "query", "cancel", "toJSON"];
const SYNTAX_FUNCTIONS = ["directives", "parse", "logPath", "jobId"];

/** Refuses a site's adapter that lacks a member, before any job depends on that member. */
export function checkAdapter(adapter: BatchSystem): BatchSystem {
  if (adapter instanceof Promise)
    throw refusal(adapter, "It must return the BatchSystem itself, so it cannot be async.");
  if (Object(adapter) !== adapter) throw refusal(adapter, "It must return a BatchSystem.");
  const missingSyntax = missingInSyntax(adapter);
  const missingCommands = missingFunctions(adapter, COMMANDS);
  const missing = [...missingSyntax, ...missingCommands];
  if (missing.length === 0) return adapter;

  const error = refusal(adapter, `The BatchSystem that it returns lacks \`${missing.join("`, `")}\`.`);
  const isOnlySyntax = missingSyntax.length === 0 && missingCommands.length === COMMANDS.length;
  if (isOnlySyntax) return onlyForScripts(adapter, error);
  throw error;
}

function refusal(adapter: unknown, problem: string): BatchpoolError {
  return invalidOption("createSystem", adapter, `${problem} See "Adding a system" in docs/batch-systems.md.`);
}

function missingInSyntax({ syntax }: BatchSystem): string[] {
  if (Object(syntax) !== syntax) return ["syntax"];
  const missing = missingFunctions(syntax, SYNTAX_FUNCTIONS);
  if (typeof syntax.prefix !== "string") missing.unshift("prefix");
  return missing.map((member) => `syntax.${member}`);
}

function missingFunctions(object: object, names: string[]): string[] {
  return names.filter((name) => typeof Reflect.get(object, name) !== "function");
}

/** A syntax is enough for `jobScript()`. Such an adapter refuses every job, and so it never has one to watch. */
function onlyForScripts({ name, syntax }: BatchSystem, error: BatchpoolError): BatchSystem {
  return {
    name,
    syntax,
    submit: () => Promise.resolve({ status: "refused", error }),
    query: () => Promise.resolve([]),
    outcomes: () => Promise.resolve(new Map()),
    cancel: () => Promise.resolve(),
    toJSON: () => ({ name, settings: {} }),
  };
}
