import type { World } from "../world.js";

/** One direction of a connection. As on TCP, messages keep their order, and are lost only with all that follow. */
export class Pipe<Message> {
  isCut = false;
  private busyUntil = 0;

  constructor(
    private readonly world: World,
    private readonly receive: (messages: Message[]) => void,
  ) {}

  send(messages: Message[]): void {
    this.then(() => this.receive(messages));
  }

  /** Acts at the far end, after all that has been sent. */
  then(action: () => void): void {
    const { clock, random, scenario } = this.world;
    this.busyUntil = Math.max(this.busyUntil, clock.now + random.next() * scenario.longestLatencyMs);
    clock.at(this.busyUntil, () => {
      if (!this.isCut) action();
    });
  }

  stall(delayMs: number): void {
    this.busyUntil = Math.max(this.busyUntil, this.world.clock.now + delayMs);
  }
}
