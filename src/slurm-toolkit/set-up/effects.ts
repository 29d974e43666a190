// What one statement of a job script does, and what it needs from those before it.

/** What a statement is for. One that has several of these roles counts as the last of them in this list. */
const ROLES = ["report", "set-up", "chore", "work", "launch"] as const;
export type Role = (typeof ROLES)[number];

// Statements also depend on each other through what is not a variable. These names stand for that, among the variables.
/** All that modules, sourced files and the like have added to the shell. */
export const LOADED = "(loaded)";
/** The environment of conda, or its like, that is active. */
export const ACTIVE = "(active)";
export const functionKey = (name: string): string => `${name}()`;

export class Effects {
  role: Role = "report";
  /** Why it is neither a report nor set-up. It completes "Left out, because". */
  reason?: string;
  /** The variables that it reads before it assigns them. */
  readonly reads = new Set<string>();
  /** Those that it reads only with a default, as in `${1:-4}`. */
  readonly readsIfSet = new Set<string>();
  readonly assigns = new Set<string>();
  /** Those of `assigns` whose earlier value is lost. */
  readonly replaces = new Set<string>();
  /** The paths that must exist before it. */
  readonly needs: { path: string; isDirectory: boolean }[] = [];
  /** The names of the environments that it activates. */
  readonly activates: string[] = [];
  /** The directories that it certainly makes. */
  readonly makes: string[] = [];
  /** The paths at or under which it may make or change files. */
  readonly mayWrite: string[] = [];
  /** The files that it sources, and that could not be read. */
  readonly unreadFiles: string[] = [];
  /** Set if it has a `mkdir` that fails where the directory exists. */
  hasBareMkdir = false;
  usesContainer = false;

  /** Gives the statement this role, unless it has a weightier one. */
  countAs(role: Role, reason?: string): void {
    if (ROLES.indexOf(role) <= ROLES.indexOf(this.role)) return;
    this.role = role;
    this.reason = reason;
  }

  read(name: string): void {
    if (!this.assigns.has(name)) this.reads.add(name);
  }

  /** It adds to the variable's value, as `PATH=bin:$PATH` does. */
  extend(name: string): void {
    this.read(name);
    this.assigns.add(name);
  }

  replace(name: string): void {
    this.assigns.add(name);
    this.replaces.add(name);
  }
}
