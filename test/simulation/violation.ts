export type Guarantee =
  | "outcome"
  | "resources"
  | "job limit"
  | "storm"
  | "belief"
  | "leak"
  | "blame"
  | "stopping"
  | "idleness"
  | "retention"
  | "progress"
  | "conversation"
  | "kills"
  | "protocol"
  | "record"
  | "books";

export class Violation extends Error {
  constructor(
    readonly guarantee: Guarantee,
    message: string,
  ) {
    super(`${guarantee}: ${message}`);
  }
}

export function violate(guarantee: Guarantee, message: string): never {
  throw new Violation(guarantee, message);
}
