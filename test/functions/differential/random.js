/** Choices that depend only on the seed. */
export function randomFor(seed) {
  let state = Math.imul(seed + 1, 0x9e3779b1);
  const next = () => {
    state = (state + 0x6d2b79f5) | 0;
    let bits = Math.imul(state ^ (state >>> 15), state | 1);
    bits ^= bits + Math.imul(bits ^ (bits >>> 7), bits | 61);
    return ((bits ^ (bits >>> 14)) >>> 0) / 2 ** 32;
  };
  const int = (least, most) => least + Math.floor(next() * (most - least + 1));
  const shuffled = (list) =>
    list
      .map((item) => [next(), item])
      .sort(([a], [b]) => a - b)
      .map(([, item]) => item);
  return {
    int,
    shuffled,
    chance: (probability) => next() < probability,
    pick: (list) => list[int(0, list.length - 1)],
    some: (list, least, most) => shuffled(list).slice(0, int(least, most)),
    times: (least, most, make) => Array.from({ length: int(least, most) }, (_, index) => make(index)),
  };
}
