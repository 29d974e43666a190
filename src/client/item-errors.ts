/** Adds to an error which item it came from, and leaves its message as the task wrote it. */
export function withItem(error: unknown, index: number, name: string | undefined): unknown {
  // An error that the driver's own code threw, as in `onMessage`, may be frozen.
  if (!(error instanceof Error) || !Object.isExtensible(error)) return error;
  const line = `${error.stack ?? String(error)}\n    at item ${index}`;
  if (name === undefined) return Object.assign(error, { itemIndex: index, stack: line });
  const stack = `${line} (${name.replaceAll(/\p{Cc}/gu, "?")})`;
  return Object.assign(error, { itemIndex: index, itemName: name, stack });
}
