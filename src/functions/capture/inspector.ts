import type { Debugger, Runtime, Session } from "node:inspector";
import { createRequire } from "node:module";

// The engine shows a closure's variables only to a debugger. A session on the calling thread opens no port,
// and answers before `post` returns.

export type AnyFunction = (...args: never[]) => unknown;
export type Scope = Record<string, unknown>;

export interface Internals {
  /** Absent for native and bound functions. */
  location?: Debugger.Location;
  /** A snapshot, innermost first, without the global object. */
  scopes: Scope[];
  bound?: { target: AnyFunction; self: unknown; args: unknown[] };
}

interface Link {
  session: Session;
  /** Values cross between this program and the protocol through the mailbox. */
  mailbox: { value?: unknown };
  mailboxId: string;
}

const objectGroup = "batchpool";
let link: Link | null | undefined;
let scopesAreOpen: boolean | undefined;

export function hasInspector(): boolean {
  if (link === undefined) link = connect();
  return link !== null;
}

function connect(): Link | null {
  let session: Session;
  try {
    session = new (createRequire(import.meta.url)("node:inspector") as { Session: typeof Session }).Session();
    session.connect();
  } catch {
    return null; // Built without it, or denied by the permission model. Callers say what that rules out.
  }
  const mailbox = {};
  const name = "batchpool mailbox";
  link = { session, mailbox, mailboxId: "" };
  Reflect.set(globalThis, name, mailbox);
  const { result } = post<Runtime.EvaluateReturnType>("Runtime.evaluate", { expression: `this["${name}"]` });
  Reflect.deleteProperty(globalThis, name);
  return { ...link, mailboxId: result.objectId! };
}

export function post<Reply>(method: string, parameters?: object): Reply {
  let outcome: { error: Error | null; reply: unknown } | undefined;
  link!.session.post(method, parameters, (error, reply) => (outcome = { error, reply }));
  if (!outcome || outcome.error) throw outcome?.error ?? new Error(`The inspector did not answer ${method}.`);
  return outcome.reply as Reply;
}

/** Runs `action` with the debugger on. Left on, it would slow the driver down. */
export function withDebugger<Event, T>(event: string, listener: (parameters: Event) => void, action: () => T): T {
  const relay = ({ params }: { params: Event }): void => listener(params);
  link!.session.on(event, relay);
  try {
    post("Debugger.enable");
    return action();
  } finally {
    post("Debugger.disable");
    link!.session.off(event, relay);
  }
}

export function internalsOf(fn: AnyFunction, readScopes = defaultReader()): Internals {
  try {
    link!.mailbox.value = fn;
    const { internalProperties = [] } = propertiesOf(callOnMailbox("function () { return this.value }"));
    const slot = (name: string): Runtime.RemoteObject | undefined =>
      internalProperties.find((property) => property.name === `[[${name}]]`)?.value;
    const [scopes, target] = [slot("Scopes"), slot("TargetFunction")];
    if (target) {
      const [fn, self, args] = valuesOf([target, slot("BoundThis")!, slot("BoundArgs")!]);
      return { scopes: [], bound: { target: fn as AnyFunction, self, args: Array.from(args as unknown[]) } };
    }
    const location = slot("FunctionLocation")?.value as Debugger.Location | undefined;
    return { location, scopes: scopes ? readScopes(scopes) : [] };
  } finally {
    link!.mailbox.value = undefined;
    post("Runtime.releaseObjectGroup", { objectGroup });
  }
}

/** The documented way. It renders every variable as JSON, which takes a second for a 50 MB string. */
export function listScopes(list: Runtime.RemoteObject): Scope[] {
  const scopes = propertiesOf(list).result.filter(({ value }) => value?.objectId && value.description !== "Global");
  return scopes.map(({ value }) => {
    const variables = propertiesOf(value!).result.filter((variable) => variable.value);
    const values = valuesOf(variables.map((variable) => variable.value!));
    return Object.fromEntries(variables.map(({ name }, index) => [name, values[index]]));
  });
}

/** The quick way, through a field that V8 does not document. */
function openScopes(list: Runtime.RemoteObject): Scope[] {
  const scopes = Array.from(valuesOf([list])[0] as ArrayLike<{ description?: string; object?: Scope }>);
  return scopes.filter(({ description }) => description !== "Global").map(({ object }) => object ?? {});
}

/** The quick way is taken only where it proves to work. */
function defaultReader(): typeof listScopes {
  if (scopesAreOpen === undefined) {
    const witness = {};
    scopesAreOpen = Object.values(internalsOf(() => witness, openScopes).scopes[0] ?? {}).includes(witness);
  }
  return scopesAreOpen ? openScopes : listScopes;
}

/** Newer engines throw for a variable that is not yet initialised; older ones give undefined. */
export function readVariable(scope: Scope, name: string): unknown {
  try {
    return scope[name];
  } catch {
    return undefined;
  }
}

export function valuesOf(remotes: Runtime.RemoteObject[]): unknown[] {
  const args = remotes.map(({ objectId, unserializableValue, value }) =>
    objectId ? { objectId } : unserializableValue ? { unserializableValue } : { value: value as unknown },
  );
  callOnMailbox("function (...values) { this.value = values }", args);
  const values = link!.mailbox.value as unknown[];
  link!.mailbox.value = undefined;
  return values;
}

function propertiesOf({ objectId }: Runtime.RemoteObject): Runtime.GetPropertiesReturnType {
  return post("Runtime.getProperties", { objectId, ownProperties: true });
}

function callOnMailbox(functionDeclaration: string, args: Runtime.CallArgument[] = []): Runtime.RemoteObject {
  const parameters = { objectId: link!.mailboxId, functionDeclaration, arguments: args, objectGroup };
  return post<Runtime.CallFunctionOnReturnType>("Runtime.callFunctionOn", parameters).result;
}
