// An id is `7.server`, or `7[].server` for an array, or `7[2].server` for one of its elements.

/** A new server's first job is `0.server`. A bare `0` is not taken, since some systems read that as all jobs. */
export const JOB_ID = /^(?!0$)\d+(\[\d*\])?(\.[\w.@-]+)?$/;

/** The id of the array that an element is in. Any other id is its own. qselect lists only such ids. */
export function wholeJobOf(id: string): string {
  return id.replace(/\[\d+\]/, "[]");
}

/** The server that accepted the job, to which every command about it goes. Empty for the default one. */
export function serverOf(id: string): string {
  return id.replace(/^[^.]*\.?/, "");
}
