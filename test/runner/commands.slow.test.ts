// How commands start, and what becomes of their output. A `grace` makes a command start by `spawn`, not by the launcher.
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { isRunning, linesOf, localClient, range, until } from "../support/local.js";

const SPAWNED = { grace: "1h" };
const WAYS = [
  ["the launcher", {}],
  ["spawn", SPAWNED],
];
const AWKWARD = [
  "",
  " ",
  "a\nb\n",
  "'",
  '"',
  "$HOME `id` $(id)",
  "\\",
  "*",
  "~",
  "-n",
  "é✓😀",
  "\x01\x7f",
  "!!",
  "\n=7\n",
];

const failureOf = (future) => future.then(expect.unreachable, (error) => error);
const parentOf = async (client) => Number((await client.exec("sh", ["-c", "echo $PPID"])).stdout);

function writeProgram(path, text, mode = 0o755) {
  writeFileSync(path, text, { mode });
  return path;
}

describe("the launcher", () => {
  test("starts ordinary commands, and is replaced if it dies between two", async () => {
    const { client } = await localClient();
    const launcher = await parentOf(client);
    expect(readFileSync(`/proc/${launcher}/cmdline`, "utf8")).toMatch(/^batchpool-launcher/);
    expect(await parentOf(client)).toBe(launcher);

    const runner = await client.submit(() => process.pid);
    process.kill(launcher, "SIGKILL");
    // Until the runner has reaped it, it may still be handed a command, and has then died during that one.
    await until(() => !existsSync(`/proc/${launcher}`));
    expect([launcher, runner]).not.toContain(await parentOf(client));
    expect(await client.submit(() => process.pid)).toBe(runner);
  });

  test("gives a program the environment, descriptors and signals that spawn does", async () => {
    const { client, directory } = await localClient();
    await client.submit(() => {
      Object.assign(process.env, { "BASH_FUNC_module%%": "() { echo  x\n}", "a.b": "c", TMOUT: "1", LC_ALL: "POSIX" });
    });
    expect(await parentOf(client)).not.toBe(await client.submit(() => process.pid));

    const inheritedBy = async (options) => ({
      env: (await client.exec("cat", ["/proc/self/environ"], options)).stdout.split("\0").sort(),
      signals: (await client.exec("grep", ["^Sig[IB]", "/proc/self/status"], options)).stdout,
      descriptors: (await client.exec("ls", ["/proc/self/fd"], options)).stdout,
      directory: (await client.exec("readlink", ["/proc/self/cwd"], options)).stdout,
    });
    const cases = [
      {},
      { cwd: directory },
      { env: Object.fromEntries(AWKWARD.map((value, at) => [`V${at}`, value])) },
      { env: { HOME: undefined, PWD: undefined, LC_ALL: undefined, SHLVL: undefined }, cwd: directory },
      { env: { LC_ALL: "nowhere", LANG: "none", SHLVL: "x", _: "y", PWD: "z", CDPATH: "/", TZ: "x", ENV: "e" } },
      ...["RANDOM", "UID", "OPTIND", "IFS", "a-b", "PS1", "GLOBIGNORE", "TERM"].map((name) => ({
        env: { [name]: "1+1" },
      })),
    ];
    for (const options of cases)
      expect(await inheritedBy(options)).toEqual(await inheritedBy({ ...options, ...SPAWNED }));
  });

  test("follows what a function changes in its runner", async () => {
    const { client } = await localClient();
    await client.exec("true");
    await client.submit(() => void (process.env.LATER = "set"));
    expect((await client.exec("printenv", ["LATER"])).stdout).toBe("set");
    await client.submit(() => process.umask(0o027));
    expect((await client.exec("sh", ["-c", "umask"])).stdout).toBe("0027");
  });

  test("follows a limit that a function sets on its runner", async () => {
    const { client } = await localClient();
    await client.exec("true");
    await client.submit(() => void execFileSync("prlimit", [`--pid=${process.pid}`, "--nofile=500:"]));
    expect((await client.exec("sh", ["-c", "ulimit -n"])).stdout).toBe("500");
  });

  test("is done without where it would change the environment", async () => {
    const { client } = await localClient();
    const runner = await client.submit(() => {
      process.env.OPTIND = "5";
      return process.pid;
    });
    expect((await client.exec("printenv", ["OPTIND"])).stdout).toBe("5");
    expect(await parentOf(client)).toBe(runner);
  });

  test("survives the SIGUSR1 that warns a job", async () => {
    const { client } = await localClient();
    expect((await client.exec("sh", ["-c", "kill -s USR1 $PPID; echo $PPID"])).stdout).toBe(
      `${await parentOf(client)}`,
    );
  });

  test("survives a SIGPIPE that a command sends to its process group, as the runner does", async () => {
    const { client } = await localClient();
    const { stdout } = await client.exec("sh", ["-c", "trap '' PIPE; kill -s PIPE 0; echo $PPID"]);
    expect(stdout).toBe(`${await parentOf(client)}`);
  });

  test("takes the command with it when it dies, and the crash shows the command's stderr", async () => {
    const { client, directory } = await localClient();
    const pids = join(directory, "pids");
    // More than a pipe holds, so the runner has read the first of it.
    const script = 'echo $$ >>"$0"; yes why | head -n 50000 >&2; kill -s KILL $PPID; exec sleep 3600';
    const error = await failureOf(client.exec("sh", ["-c", script, pids]));
    expect(error).toMatchObject({ code: "TASK_CRASHED", message: expect.stringContaining("why\nwhy") });
    await until(() => !linesOf(pids).some(isRunning));
  });

  test("is not taken for a program that an aborted task has left", async () => {
    const { client, directory } = await localClient();
    await client.exec("true");
    const runner = await client.submit(() => process.pid);
    const started = join(directory, "started");
    const future = client.exec("sh", ["-c", 'echo >"$0"; exec sleep 3600', started], SPAWNED);
    await until(() => linesOf(started).length > 0);
    future.cancel();
    expect(await client.submit(() => process.pid)).toBe(runner);
  });
});

describe.each(WAYS)("a command that starts by %s", (_, way) => {
  async function setUp() {
    const { client, directory } = await localClient();
    const exec = (file, args = [], options = {}) => client.exec(file, args, { ...way, ...options });
    return {
      client,
      directory,
      exec,
      sh: (script, options) => exec("sh", ["-c", script], { cwd: directory, ...options }),
    };
  }

  test("gets its arguments as text, and may have any name", async () => {
    const { exec, directory } = await setUp();
    expect((await exec("printf", ["%s\\0", ...AWKWARD])).stdout.split("\0")).toEqual([...AWKWARD, ""]);

    const env = { PATH: `${directory}:${process.env.PATH}` };
    for (const name of ["cd", "if", "exec", "-l", "a=b", "%1", "a b"]) {
      const path = writeProgram(join(directory, name), '#!/bin/sh\necho "$0"');
      expect((await exec(name, [], { env })).stdout).toBe(path);
    }
    expect((await exec("./cd", [], { cwd: directory })).stdout).toBe("./cd");
    expect((await exec("cat", ["/proc/self/cmdline"])).stdout).toBe("cat\0/proc/self/cmdline\0");
    const bare = writeProgram(join(directory, "bare"), 'echo "$1"; exit 3');
    expect(await exec(bare, ["x"], { reject: false })).toEqual({ exitCode: 3, stdout: "x", stderr: "" });
  });

  test("is run once, and by /bin/sh, if it is a script with no `#!` line", async () => {
    const { client, exec, directory } = await setUp();
    const runs = join(directory, "runs");
    const bare = writeProgram(join(directory, "bare"), `echo run >>"$1"; cat /proc/$$/cmdline; true`);
    // bash would warn of this locale under the launcher's name, as it does when it cannot start a program.
    const env = { PATH: `${directory}:${process.env.PATH}`, LC_ALL: "nowhere" };
    for (const file of [bare, "bare"]) {
      expect((await exec(file, [runs], { env })).stdout).toBe(`/bin/sh\0${bare}\0${runs}\0`);
    }
    expect(linesOf(runs)).toEqual(["run", "run"]);
    const startUp = writeProgram(join(directory, "start-up"), "echo start-up");
    const plain = writeProgram(join(directory, "plain"), "echo plain");
    await client.submit((path) => void (process.env.BASH_ENV = path), startUp);
    expect((await exec(plain)).stdout).toBe("plain");
  });

  test("has its exit code told apart from a signal", async () => {
    const { sh } = await setUp();
    const quiet = { stdout: "", stderr: "" };
    for (const exitCode of [1, 126, 127, 128, 130, 137, 141, 255]) {
      expect(await sh(`exit ${exitCode}`, { reject: false })).toEqual({ exitCode, ...quiet });
    }
    for (const name of ["HUP", "INT", "QUIT", "ABRT", "KILL", "USR1", "PIPE"]) {
      expect(await sh(`ulimit -c 0; kill -s ${name} $$`, { reject: false })).toEqual({
        signal: `SIG${name}`,
        ...quiet,
      });
    }
    const ends = await Promise.all(
      range(40).map((at) => sh(at % 2 ? "exit 141" : "kill -s PIPE $$", { reject: false })),
    );
    expect(ends.map(({ exitCode, signal }) => exitCode ?? signal)).toEqual(
      range(40).map((at) => (at % 2 ? 141 : "SIGPIPE")),
    );
  });

  test("says why it could not start", async () => {
    const { exec, directory } = await setUp();
    const missing = join(directory, "missing");
    const cases = [
      ["ENOENT", "no-such-program"],
      ["ENOENT", writeProgram(join(directory, "orphan"), "#!/no/such/interpreter\n")],
      ["EACCES", writeProgram(join(directory, "plain"), "", 0o644)],
      ["EACCES", directory],
      ["ENOENT", "true", [], { cwd: missing }],
      ["ENOENT", "true", [], { inputFile: missing }],
      ["E2BIG", "true", ["x".repeat(200_000)]],
      ["ERR_INVALID_ARG_VALUE", "true", ["\0"]],
    ];
    for (const [startErrorCode, ...call] of cases) {
      const error = await failureOf(exec(...call));
      expect(error).toMatchObject({ code: "COMMAND_FAILED", startErrorCode, exitCode: undefined, stderr: "" });
    }
    await expect(exec("true", [], { cwd: missing })).rejects.toThrow(missing);
  });

  test("reads and writes files", async () => {
    const { exec, directory } = await setUp();
    const cwd = join(directory, "it's\nhere");
    mkdirSync(cwd);
    writeFileSync(join(cwd, "in"), "text\n");
    writeFileSync(join(cwd, "out"), "a longer old text\n");
    await exec("cat", [], { cwd, inputFile: "in", stdout: { file: "out" } });
    await exec("cat", [], { cwd, inputFile: "in", stdout: { file: "out", append: true } });
    expect(linesOf(join(cwd, "out"))).toEqual(["text", "text"]);
    expect((await exec("true", [], { input: "x".repeat(1e6) })).exitCode).toBe(0);
  });

  test("keeps the late output of its background child to itself", async () => {
    const { sh } = await setUp();
    const script = "(while kill -0 $$ 2>/dev/null; do :; done; echo late; echo later >&2) & echo early";
    const results = await Promise.all([sh(script), sh("echo next"), sh(script)]);
    const first = { exitCode: 0, stdout: "early\nlate", stderr: "later" };
    expect(results).toEqual([first, { exitCode: 0, stdout: "next", stderr: "" }, first]);
  });

  test.each([
    ["utf8", "tr '\\0' '\\377' </dev/zero", "\ufffd"],
    ["utf8", "yes é | tr -d '\\n'", "é"],
    ["latin1", "cat /dev/zero", "\0"],
    ["base64", "cat /dev/zero", "A"],
  ])("is stopped at `maxBuffer`, in %s from %s", async (encoding, script, character) => {
    const { sh } = await setUp();
    const error = await failureOf(sh(script, { encoding, maxBuffer: 300_000, reject: false }));
    expect(error).toMatchObject({ code: "COMMAND_FAILED", isMaxBuffer: true, stdout: character.repeat(300_000) });
    expect(error.message).toMatch(/stdout was larger than 300000 characters.*\nRaise `maxBuffer`, or send/);
    expect((await sh("printf éé", { maxBuffer: 2 })).stdout).toBe("éé");
  });

  test("is stopped at `maxBuffer` although it ignores a broken pipe", async () => {
    const { sh, directory } = await setUp();
    const script = "trap '' PIPE; sleep 3600 & echo $! >pids; echo $$ >>pids; while :; do echo x >&2; done";
    await expect(sh(script, { maxBuffer: 100 })).rejects.toMatchObject({ isMaxBuffer: true });
    await until(() => !linesOf(join(directory, "pids")).some(isRunning));
  });
});

describe("a command that times out keeps what it has printed", () => {
  const PRINT = "echo step; echo why >&2; sleep 3600 & echo $! >pid; wait";

  test.each([
    ["with no grace", PRINT, {}, "step"],
    ["when spawned", PRINT, { input: "" }, "step"],
    ["within its grace", `trap 'echo bye; exit' TERM; ${PRINT}`, SPAWNED, "step\nbye"],
    ["beyond its grace", `trap '' TERM; ${PRINT}`, { grace: "100ms" }, "step"],
    ["when that is large", `head -c 1000000 /dev/zero; ${PRINT}`, {}, `${"\0".repeat(1e6)}step`],
  ])("%s", async (_, script, options, stdout) => {
    const { client, directory } = await localClient();
    const error = await failureOf(client.exec("sh", ["-c", script], { cwd: directory, timeout: "1s", ...options }));
    expect(error).toMatchObject({ code: "TIMEOUT", timeoutMs: 1000, stdout, stderr: "why" });
    expect(error.message).toMatch(/^`sh` was stopped after its `timeout` of 1 ?s\.\nwhy$/);
    await until(() => !isRunning(linesOf(join(directory, "pid"))[0]));
  });

  test("unless it has not started", async () => {
    const { client, directory } = await localClient();
    await client.exec("mkfifo", ["fifo"], { cwd: directory });
    const options = { cwd: directory, inputFile: "fifo", timeout: "100ms" };
    await expect(client.exec("cat", [], options)).rejects.toMatchObject({ code: "TIMEOUT" });
  });
});

test.each(["it is cancelled", "its worker is killed"])("a command's children and launcher end when %s", async (how) => {
  const { client, directory } = await localClient();
  const worker = await client.submit(() => process.ppid);
  const script = "setsid sleep 3600 & a=$!; sleep 3600 & echo $PPID $$ $a $! >pids; wait";
  const future = client.exec("sh", ["-c", script], { cwd: directory });
  const line = await until(() => linesOf(join(directory, "pids"))[0]);
  if (how === "its worker is killed") process.kill(worker, "SIGKILL");
  else future.cancel();
  await until(() => !line.split(" ").some(isRunning));
  future.cancel();
  await expect(future).rejects.toMatchObject({ code: "CANCELLED" });
});
