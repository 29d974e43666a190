/** The time that a runner gets to end in good order. A cluster that closes waits for that, so it is short. */
export const TEAR_DOWN_LIMIT_MS = 5000;
