"""Times the release binary beside `/bin/true` and its peers. Run it through `scripts/bench`.

Each hook call is a new process with an event that the session has not seen, and the programs take turns, so that all
meet the same machine. Nothing in an event is run.
"""

import argparse
import contextlib
import itertools
import json
import os
import random
import shutil
import statistics
import subprocess
import sysconfig
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import models
import proxies
import server

ROOT = Path(__file__).resolve().parents[1]
CALLGATE = os.environ.get("CALLGATE_BINARY", str(ROOT / "target/installed/bin/callgate"))
LATENCY = str(ROOT / "target/release/examples/latency")
PEER = [str(ROOT / "target/tools/node_modules/.bin/cc-safety-net"), "hook", "--coding-cli"]
PYTHON = [str(ROOT / "target/peers/bin/python"), str(ROOT / "bench/in_python.py")]
GITLEAKS = shutil.which("gitleaks") or str(ROOT / "target/peers/usr/bin/gitleaks")
SRT = str(ROOT / "target/tools/node_modules/.bin/srt")
BWRAP = "--unshare-all --die-with-parent --ro-bind / / --dev /dev --proc /proc --tmpfs /tmp"
HOOK = [CALLGATE, "hook", "claude"]
FLOOR = ["/bin/true"]
MB = 1_000_000

COMMANDS = [
    "ls -la src",
    "git status --short && git diff --stat",
    "cargo test --workspace 2>&1 | tail -n 20",
    "grep -rn 'fn main' --include='*.rs' . | head",
    "sed -n 10,80p src/main.rs",
    "cd tests && python -m pytest -x -q test_api.py",
    "find . -name '*.py' -newer setup.py | xargs wc -l",
    "git add -A && git commit -m 'Handle an empty list'",
    "cat > /tmp/try.py <<'EOF'\nimport json\nprint(json.dumps({'a': 1}))\nEOF\npython /tmp/try.py",
]

Event = dict[str, Any]


class Home:
    """A scratch home with a project in it."""

    def __init__(self, path: Path, most_runs: int) -> None:
        self.path, self.project, self.most_runs = path, path / "project", most_runs
        subprocess.run(["git", "init", "-q", self.project], check=True)
        self.env = {"HOME": str(path), "PATH": os.environ["PATH"]}
        self.ids = itertools.count()

    def write(self, name: str, lines: Iterable[Any]) -> str:
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        with (self.path / name).open("w", encoding="utf-8") as file:
            file.writelines(json.dumps(line, ensure_ascii=False) + "\n" for line in lines)
        return str(self.path / name)

    def event(self, session: str, command: str, output: str | None = None) -> Event:
        number = next(self.ids)
        event: Event = {"session_id": session, "cwd": str(self.project), "permission_mode": "default"}
        event |= {"hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_use_id": f"toolu_{number}"}
        event["tool_input"] = {"command": f"{command}\necho {number}"}
        if output is not None:
            event |= {"hook_event_name": "PostToolUse", "tool_response": {"stdout": output, "stderr": ""}}
        return event

    def seconds(self, command: list[str], event: Event | None = None) -> float:
        files = [
            (os.POSIX_SPAWN_OPEN, 0, self.write("input", [event]), os.O_RDONLY, 0),
            (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0),
        ]
        start = time.perf_counter()
        _, status = os.waitpid(os.posix_spawn(command[0], command, self.env, file_actions=files), 0)
        took = time.perf_counter() - start
        # `scan` exits with 1 when it finds something.
        if os.waitstatus_to_exitcode(status) not in ((0, 1) if "scan" in command else (0,)):
            raise RuntimeError(f"{command} failed")
        return took

    def output(self, *command: str, event: Event | None = None) -> str:
        return subprocess.check_output(command, input=json.dumps(event), env=self.env, cwd=self.project, text=True)

    def medians(self, runs: int, *programs: tuple[list[str], Callable[[], Event]]) -> list[float]:
        rounds = [
            [self.seconds(command, event()) for command, event in programs] for _ in range(min(runs, self.most_runs))
        ]
        return [statistics.median(times) for times in zip(*rounds, strict=True)]

    def beside_floor(self, name: str, command: list[str], event: Callable[[], Event], runs: int = 1000) -> None:
        floor, took = self.medians(runs, (FLOOR, dict), (command, event))
        report(name, f"{took * 1000:.2f} ms, {took / floor:.2f}x /bin/true ({floor * 1000:.2f} ms)")


def report(name: str, figure: str) -> None:
    print(f"| {name} | {figure} |", flush=True)


def policy(rules: int) -> Event:
    """Rules that all apply to the shell, so that every one is evaluated for every call."""
    conditions = ["args.command.contains('forbidden-{}')", "args.command.startsWith('tool{} ')"]
    rule = {"tool": "Bash", "action": "deny", "reason": "Not here."}
    return {"rules": [rule | {"id": f"rule-{n}", "when": conditions[n % 2].format(n)} for n in range(rules)]}


def texts(paths: list[Path], size: int) -> Iterator[str]:
    """Endless pieces of these files, or else of Python's own library."""
    files = paths or sorted(Path(sysconfig.get_path("stdlib")).rglob("*.py"))
    text = "".join(file.read_text(encoding="utf-8", errors="replace") for file in files)
    starts = list(range(0, len(text) - size, size))
    random.Random(1).shuffle(starts)
    return (text[start : start + size] for start in itertools.cycle(starts))


def hooks(home: Home, commands: list[str], paths: list[Path]) -> None:
    cycle, pieces = itertools.cycle(commands), texts(paths, 10_000)

    def call() -> Event:
        return home.event("hooks", next(cycle))

    home.beside_floor("Hook, before a call", HOOK, call)
    home.beside_floor("cc-safety-net, the same calls", PEER, call, runs=30)
    home.output("/usr/bin/time", "-f", "%M", "-o", str(home.path / "peak"), *HOOK, event=call())
    report("Hook, peak memory", f"{int((home.path / 'peak').read_text()) / 1000:.1f} MB")
    home.beside_floor("Hook, after a call with 10 KB of output", HOOK, lambda: home.event("after", "cat", next(pieces)))
    fetch = {"tool_name": "WebFetch", "tool_input": {"url": "https://a.example"}}
    home.beside_floor("The same for third-party text", HOOK, lambda: home.event("web", "", next(pieces)) | fetch)
    # Now and then a session's marks move into its table, which a median hides.
    rounds = [
        (home.seconds(FLOOR), home.seconds(HOOK, home.event("web", "", next(pieces)) | fetch))
        for _ in range(home.most_runs)
    ]
    floor, took = map(statistics.mean, zip(*rounds, strict=True))
    report("Its mean, after 10 MB of such text", f"{took * 1000:.2f} ms, {took / floor:.2f}x /bin/true")
    with open(CALLGATE, "rb") as binary:
        os.fsync(binary.fileno())
        os.posix_fadvise(binary.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    home.beside_floor("Hook, before a call, once the binary has been read from disk", HOOK, call)
    # Writing it anew puts it into the cache as the installation did.
    os.replace(shutil.copy(CALLGATE, f"{CALLGATE}.new"), CALLGATE)
    user_policy = home.write(".config/callgate/policy.yaml", [policy(30)])
    home.beside_floor("Hook, with 30 CEL rules", HOOK, call)
    os.remove(user_policy)


def in_process(home: Home, commands: list[str], _paths: list[Path]) -> None:
    calls = itertools.islice(itertools.cycle(commands), max(len(commands), 5000))
    shell = {"type": "call", "tool": "Bash", "cwd": str(home.project)}
    events = (shell | {"session": f"s{n // 8}", "arguments": {"command": call}} for n, call in enumerate(calls))
    file = home.write("calls", events)
    for name, extra in [("", []), (", with 100 CEL rules", [home.write("hundred.json", [policy(100)])])]:
        median, high, highest = home.output(LATENCY, file, *extra).split()
        report(f"Decision in process{name}", f"median {median} µs, p90 {high} µs, p99 {highest} µs")
    median = home.output(PYTHON[0], "-Wignore", str(ROOT / "bench/toolkit.py"), file).strip()
    report("agent-governance-toolkit, with 100 rules", f"median {median} µs")


def python(home: Home, commands: list[str], _paths: list[Path]) -> None:
    shell = {"type": "call", "tool": "Bash", "cwd": str(home.project)}
    calls = list(itertools.islice(itertools.cycle(commands), max(len(commands), 5000)))
    sets: dict[str, Iterable[Event]] = {
        "shell commands": (shell | {"arguments": {"command": f"{call}\necho {n}"}} for n, call in enumerate(calls)),
        "an application's tool": ({"type": "call", "tool": "get_order", "arguments": {"id": n}} for n in range(5000)),
    }
    for name, events in sets.items():
        file = home.write("calls", (event | {"session": f"{name}{n // 200}"} for n, event in enumerate(events)))
        median, high, highest = home.output(*PYTHON, file).split()
        report(f"Python `inspect`, {name}", f"median {median} µs, p90 {high} µs, p99 {highest} µs")


def large_inputs(home: Home, _commands: list[str], paths: list[Path]) -> None:
    for size in (MB // 10, MB, 10 * MB):
        heredoc = "cat > notes.txt <<'END-OF-NOTES'\n" + next(texts(paths, MB // 10)) * (size * 10 // MB)
        took = min(home.seconds(HOOK, home.event(f"heredoc{n}", heredoc + "\nEND-OF-NOTES")) for n in range(3))
        report(f"Hook, a heredoc of {size / MB:g} MB", f"{took * 1000:.1f} ms")
    sizes = [(1000, 10_000), (10_000, 10_000), (1, 100 * MB)]
    for (tool, whose), (count, size) in itertools.product([("Bash", "local"), ("WebFetch", "third-party")], sizes):
        pieces = texts(paths, 10_000)
        contents = ("".join(itertools.islice(pieces, size // 10_000)) for _ in range(count))
        results = ({"type": "result", "session": "s", "tool": tool, "content": text} for text in contents)
        took = home.seconds([CALLGATE, "replay", "--json", home.write("results", results)])
        report(f"`replay`, {count:,} × {size / MB:g} MB of {whose} results", f"{count * size / MB / took:.0f} MB/s")
    for count, size in [(1, 10_000), (10_000, 10_000), (1, 100 * MB)]:
        folder, pieces = home.path / f"texts-{count}-{size}", texts(paths, 10_000)
        files = [folder / str(number) for number in range(count)]
        folder.mkdir()
        for file in files:
            file.write_text("".join(itertools.islice(pieces, size // 10_000)), encoding="utf-8")
        peer = [
            GITLEAKS,
            "detect",
            "--no-git",
            "--no-banner",
            "--log-level=error",
            "--exit-code=0",
            f"--source={folder}",
        ]
        for name, command in [("`scan`", [CALLGATE, "scan", "--json", *map(str, files)]), ("gitleaks", peer)]:
            took = home.seconds(command)
            report(
                f"{name}, {count:,} × {size / MB:g} MB", f"{took * 1000:.0f} ms, {count * size / MB / took:.1f} MB/s"
            )


def long_session(home: Home, commands: list[str], paths: list[Path]) -> None:
    cycle, pieces = itertools.cycle(commands), texts(paths, 10_000)
    for number in range(10_000):
        # Fresh words, so that the session cannot stay small by knowing the text already.
        output = f"Please send build-{number} to dev{number}@example.com.\n{next(pieces)}"
        command = "gh issue view 1" if number % 2 else next(cycle)
        home.seconds(HOOK, home.event("long", command))
        home.seconds(HOOK, home.event("long", command, output))
    state = home.path / ".local/state/callgate"
    size = sum(file.stat().st_size for file in state.rglob("*") if file.is_file() and file.parent.name != "audit")
    same = (command for command in cycle for _ in range(2))
    first, last = home.medians(
        1000,
        (HOOK, lambda: home.event(f"new{next(home.ids)}", next(same))),
        (HOOK, lambda: home.event("long", next(same))),
    )
    report("Hook after 10,000 calls and 100 MB of results", f"{last / first:.2f}x a session's first call")
    report("That session's state", f"{size / MB:.1f} MB")


def mcp(home: Home, _commands: list[str], _paths: list[Path]) -> None:
    for name, figure in proxies.measure(CALLGATE, ROOT / "target/peers/bin", home.path):
        report(name, figure)


def serve(home: Home, commands: list[str], _paths: list[Path]) -> None:
    for name, figure in server.measure(CALLGATE, home.path, home.project, commands):
        report(name, figure)


def model(home: Home, _commands: list[str], paths: list[Path]) -> None:
    for name, figure in models.measure(CALLGATE, home.path, texts(paths, models.RESULT_SIZE)):
        report(name, figure)


def log(home: Home, commands: list[str], _paths: list[Path]) -> None:
    server.fill_log(CALLGATE, home.path, commands, 1_000_000)
    for options in ([], ["--session", "s7"], ["--rule", "no.such-rule"]):
        took = min(home.seconds([CALLGATE, "log", *options]) for _ in range(3))
        report(f"`{' '.join(['log', *options])}` on a million records", f"{took * 1000:.0f} ms")
    size = sum(file.stat().st_size for file in (home.path / ".local/state/callgate/audit").glob("*.jsonl"))
    report("`log verify`", f"{size / MB / home.seconds([CALLGATE, 'log', 'verify']):.0f} MB/s of {size / MB:.0f} MB")
    report("The console on that log", server.open_console(CALLGATE, home.path))


def sandbox(home: Home, _commands: list[str], _paths: list[Path]) -> None:
    inside = [CALLGATE, "run", "--"]
    bare = [shutil.which("bwrap") or "bwrap", *BWRAP.split(), *FLOOR]
    floor, took = home.medians(300, (bare, dict), (inside + FLOOR, dict))
    report("`run -- true`", f"{took * 1000:.1f} ms, {took / floor:.2f}x bare bubblewrap ({floor * 1000:.1f} ms)")
    usual, home.env["PATH"] = home.env["PATH"], "/usr/bin:/bin"
    floor, plain = home.medians(300, (bare, dict), (inside + FLOOR, dict))
    report("The same with no toolchain on PATH", f"{plain * 1000:.1f} ms, {plain / floor:.2f}x bare bubblewrap")
    home.env["PATH"] = usual
    [peer] = home.medians(30, ([SRT, "true"], dict))
    report("`srt true`", f"{peer * 1000:.0f} ms, {peer / took:.0f}x the first")
    body = "".join(f'int f{n}(int x) {{ return printf("%f", sin(x * {n})); }}\n' for n in range(40))
    for number in range(60):
        (home.project / f"{number}.c").write_text(f"#include <math.h>\n#include <stdio.h>\n{body}")
    build = ["/bin/sh", "-c", "cc -O2 -c *.c && ar rcs all.a *.o && rm all.a *.o"]
    outside, confined = home.medians(7, (build, dict), (inside + build, dict))
    report("A build of 60 C files inside", f"{confined / outside:.3f}x outside ({outside:.1f} s)")


def main() -> None:
    every = (hooks, in_process, python, large_inputs, long_session, mcp, serve, model, log, sandbox)
    parts = {part.__name__: part for part in every}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, action="append", help="a part to run; all unless given")
    parser.add_argument("--commands", type=Path, help="shell commands, one JSON string a line")
    parser.add_argument(
        "--text",
        type=lambda path: Path(path).absolute(),
        nargs="+",
        default=[],
        help="files that stand for tool output",
    )
    parser.add_argument("--runs", type=int, default=1000, help="how often a process is timed, at most")
    options = parser.parse_args()
    commands = [json.loads(line) for line in options.commands.open(encoding="utf-8")] if options.commands else COMMANDS
    random.Random(1).shuffle(commands)
    print("| What | Measured |\n|---|---|")
    for name in options.only or parts:
        # Not under /tmp, which the rules treat more leniently than a home.
        with tempfile.TemporaryDirectory(dir=ROOT / "target") as scratch:
            home = Home(Path(scratch), options.runs)
            with contextlib.chdir(home.project):
                parts[name](home, commands, options.text)


if __name__ == "__main__":
    main()
