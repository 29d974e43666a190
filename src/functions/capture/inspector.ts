// The engine shows a closure's variables only to a debugger. A session on the calling thread opens no port,
// and answers before `post` returns.
import type { Debugger, Runtime, Session } from "node:inspector";
import { createRequire } from "node:module";

export type AnyFunction = (...args: never[]) => unknown;
/** The variables of one scope, by name. */
export type ScopeValues = Record<string, unknown>;

export interface FunctionInternals {
  /** Absent for native and bound functions. */
  location?: Debugger.Location;
  /** A snapshot of the function's scopes, innermost first, without the global object. */
  scopes: ScopeValues[];
  /** The function was written in an ES module. */
  isInModule?: boolean;
  /** For the result of `target.bind(self, ...args)`. */
  bound?: { target: AnyFunction; self: unknown; args: unknown[] };
}

/** One entry of a function's `[[Scopes]]`. The description is the engine's, such as "Closure (main)" or "Module". */
interface DescribedScope {
  description?: string;
  object?: ScopeValues;
}

interface Connection {
  session: Session;
  /** The protocol's id for `mailbox`. */
  mailboxId: string;
}

const objectGroup = "batchpool";
/**
 * The protocol refers to objects by id, and this program has the objects themselves. Both can reach the mailbox, so
 * one side puts a value in it and the other takes it out.
 */
const mailbox: { value?: unknown } = {};
/** Null once it is known that there is no inspector. */
let connection: Connection | null | undefined;
let canReadScopesDirectly: boolean | undefined;

/** Connects on the first call. The other functions here work only if this gives true. */
export function hasInspector(): boolean {
  if (connection === undefined) connection = connect();
  return connection !== null;
}

function connected(): Connection {
  if (!connection) throw new Error("The inspector is not connected.");
  return connection;
}

function connect(): Connection | null {
  let session: Session;
  try {
    const inspector = createRequire(import.meta.url)("node:inspector") as { Session: typeof Session };
    session = new inspector.Session();
    session.connect();
  } catch {
    // Node has no inspector, or its permission model denies it. Callers tell the user what that rules out.
    return null;
  }
  // To learn the mailbox's id, it is made a global for a moment.
  const name = "batchpool mailbox";
  Reflect.set(globalThis, name, mailbox);
  const { result } = postTo<Runtime.EvaluateReturnType>(session, "Runtime.evaluate", { expression: `this["${name}"]` });
  Reflect.deleteProperty(globalThis, name);
  return { session, mailboxId: result.objectId! };
}

/** Sends a command of the inspector's protocol, and gives the reply. */
export function post<Reply>(method: string, parameters?: object): Reply {
  return postTo(connected().session, method, parameters);
}

function postTo<Reply>(session: Session, method: string, parameters?: object): Reply {
  let outcome: { error: Error | null; reply: unknown } | undefined;
  session.post(method, parameters, (error, reply) => {
    outcome = { error, reply };
  });
  if (!outcome) throw new Error(`The inspector did not answer ${method}.`);
  if (outcome.error) throw outcome.error;
  return outcome.reply as Reply;
}

/** Runs `action` with `listener` attached to an event of the protocol. */
export function whileListening<Event, T>(event: string, listener: (parameters: Event) => void, action: () => T): T {
  const { session } = connected();
  const relay = ({ params }: { params: Event }): void => listener(params);
  session.on(event, relay);
  try {
    return action();
  } finally {
    session.off(event, relay);
  }
}

export function internalsOf(fn: AnyFunction, readScopes = fastestScopeReader()): FunctionInternals {
  try {
    mailbox.value = fn;
    const { internalProperties = [] } = propertiesOf(callOnMailbox("function () { return this.value }"));
    const internal = (name: string): Runtime.RemoteObject | undefined =>
      internalProperties.find((property) => property.name === `[[${name}]]`)?.value;
    const binding = ["TargetFunction", "BoundThis", "BoundArgs"].flatMap((name) => internal(name) ?? []);
    if (binding.length > 0) {
      const [target, self, args] = describedValues(binding) as [AnyFunction, unknown, unknown[]];
      return { scopes: [], bound: { target, self, args: Array.from(args) } };
    }
    const list = internal("Scopes");
    const scopes = (list ? readScopes(list) : []).filter(({ description }) => description !== "Global");
    const location = internal("FunctionLocation")?.value as Debugger.Location | undefined;
    const isInModule = scopes.some(({ description }) => description === "Module");
    return { location, scopes: scopes.map(({ object }) => object ?? {}), isInModule };
  } finally {
    mailbox.value = undefined;
    post("Runtime.releaseObjectGroup", { objectGroup });
  }
}

/** Reads scopes in the documented way. That renders every variable as JSON, which takes a second for a 50 MB string. */
export function listScopes(list: Runtime.RemoteObject): DescribedScope[] {
  const elements = propertiesOf(list).result.flatMap(({ value }) => value ?? []);
  const scopes = elements.filter(({ objectId, description }) => objectId && description !== "Global");
  return scopes.map((scope) => {
    const variables = propertiesOf(scope).result.flatMap(({ name, value }) => (value ? { name, remote: value } : []));
    const values = describedValues(variables.map(({ remote }) => remote));
    const object = Object.fromEntries(variables.map(({ name }, index) => [name, values[index]]));
    return { description: scope.description, object };
  });
}

/** Reads scopes without rendering them, through the field `object`, which V8 does not document. */
function readScopesDirectly(list: Runtime.RemoteObject): DescribedScope[] {
  return Array.from(describedValues([list])[0] as ArrayLike<DescribedScope>);
}

/** The undocumented way is used only after it has read a known variable correctly on this engine. */
function fastestScopeReader(): typeof listScopes {
  if (canReadScopesDirectly === undefined) {
    const witness = {};
    const [innermost = {}] = internalsOf(() => witness, readScopesDirectly).scopes;
    canReadScopesDirectly = Object.values(innermost).includes(witness);
  }
  return canReadScopesDirectly ? readScopesDirectly : listScopes;
}

/** The value of the innermost variable of this name, or undefined if there is no such variable. */
export function lookUp(scopes: ScopeValues[], name: string): { value: unknown } | undefined {
  const scope = scopes.find((scope) => Object.hasOwn(scope, name));
  return scope && { value: readVariable(scope, name) };
}

/** Gives undefined for a variable or an export that is not yet initialised. Newer engines throw when one is read. */
export function readVariable(scope: object, name: string): unknown {
  try {
    return Reflect.get(scope, name);
  } catch {
    return undefined;
  }
}

/** The names of an array's or a typed array's own properties, without listing its indices. */
export function nonIndexNamesOf(list: object): string[] {
  try {
    mailbox.value = list;
    const { objectId } = callOnMailbox("function () { return this.value }");
    const parameters = { objectId, ownProperties: true, nonIndexedPropertiesOnly: true };
    const { result } = post<Runtime.GetPropertiesReturnType>("Runtime.getProperties", parameters);
    return result.flatMap(({ name }) => (Object.hasOwn(list, name) ? name : []));
  } finally {
    mailbox.value = undefined;
    post("Runtime.releaseObjectGroup", { objectGroup });
  }
}

/** The values themselves that the protocol's descriptions stand for. */
export function describedValues(remotes: Runtime.RemoteObject[]): unknown[] {
  callOnMailbox("function (...values) { this.value = values }", remotes.map(asArgument));
  const values = mailbox.value as unknown[];
  mailbox.value = undefined;
  return values;
}

function asArgument({ objectId, unserializableValue, value }: Runtime.RemoteObject): Runtime.CallArgument {
  if (objectId) return { objectId };
  if (unserializableValue) return { unserializableValue };
  return { value: value as unknown };
}

function propertiesOf({ objectId }: Runtime.RemoteObject): Runtime.GetPropertiesReturnType {
  return post("Runtime.getProperties", { objectId, ownProperties: true });
}

function callOnMailbox(functionDeclaration: string, args: Runtime.CallArgument[] = []): Runtime.RemoteObject {
  const parameters = { objectId: connected().mailboxId, functionDeclaration, arguments: args, objectGroup };
  return post<Runtime.CallFunctionOnReturnType>("Runtime.callFunctionOn", parameters).result;
}
