"""Limits, signals and terminals. Each runaway here also ends by itself."""

import os
import pty
import select
import signal
import subprocess
import uuid

import pytest
from serving import eventually


@pytest.mark.parametrize(
    ("limit", "script", "status", "message"),
    [
        ("memory: 100MB", "python3 -c 'import time; a = b\"x\" * (400 << 20); time.sleep(10)'", 137, "100MB of memory"),
        ("memory: 100MB", "head -c 300M /dev/zero > /tmp/fill || sleep 10", 137, "100MB of memory"),
        ("processes: 30", "for n in $(seq 60); do sleep 10 & done; wait", 137, "30 processes"),
        ("cpu_time: 300ms", "for n in $(seq 100); do timeout 0.1 sh -c 'while :; do :; done' || :; done", 137, "CPU"),
        ("file_size: 1MB", "head -c 5M /dev/zero > large", 137, "1MB for a file"),
        ("timeout: 300ms", "sleep 10", 124, "300ms of wall time"),
    ],
)
def test_a_runaway_ends_at_its_limit(machine, limit, script, status, message):
    machine.policy(f"sandbox: {{ limits: {{ {limit} }} }}")
    assert message in machine.inside(script, status=status)
    machine.inside("python3 -c pass" if "memory" in limit else "true")


def test_output_is_cut_at_its_limit(machine):
    machine.policy("sandbox: { limits: { output: 1KB } }")
    output = machine.inside("seq 100000", status=137)
    assert output.index("callgate:") == 1024 and "1KB of output" in output


@pytest.mark.parametrize("end", ["timeout", "kill switch", "death", "exit"])
def test_the_whole_tree_ends(machine, end):
    marker = f"30.{uuid.uuid4().int}"
    script = f"trap '' TERM HUP; (setsid sleep {marker} &); echo; read _"
    process = machine.started(script, *["--timeout", "1s"] * (end == "timeout"))

    def is_running():
        return subprocess.run(["pgrep", "-xf", f"sleep {marker}"], capture_output=True, check=False).stdout

    eventually(is_running)
    if end == "kill switch":
        machine.run(machine.callgate, "stop")
        assert "kill switch" in process.stderr.read()
        assert "nothing was run" in machine.inside("touch ran", status=125) and machine.files() == []
    elif end == "death":
        process.kill()
    elif end == "exit":
        process.communicate("\n")
    eventually(lambda: not is_running(), 5)


def test_status_input_and_output_are_the_commands_own(machine):
    assert machine.inside("tr a b; exit 7", status=7, input="aaa") == "bbb"
    machine.inside("exit 143", status=143)
    machine.inside("kill -TERM $$", status=-signal.SIGTERM)
    assert "Cannot start absent" in machine.run(machine.callgate, "run", "absent", "--help", status=127)
    assert machine.outside(f"{machine.callgate} run yes | head -n 1") == "y\n"
    both = "for n in 1 2 3; do echo $n; echo $n >> /dev/stderr; done"
    machine.outside(f"{machine.callgate} run -- sh -c '{both}' > both 2>&1")
    assert (machine.project / "both").read_text().split() == list("112233")


def test_a_signal_reaches_the_command_and_none_leaves_the_sandbox(machine):
    process = machine.started("trap 'exit 3' TERM; echo; sleep 10 & wait")
    for number in (signal.SIGTSTP, signal.SIGCONT, signal.SIGTERM):
        process.send_signal(number)
    assert process.wait(5) == 3
    script = f"{machine.callgate} run -- sh -c 'kill -KILL 1 0 || :' || :; echo alive"
    assert "alive" in machine.run("setsid", "--wait", "sh", "-c", script)


def test_a_command_that_wakes_itself_while_suspended_is_ended(machine):
    program = """import ctypes, os, signal, struct, time
libc, timer = ctypes.CDLL(None), ctypes.c_void_p()
libc.timer_create(1, struct.pack("qii48x", 0, signal.SIGCONT, 0), ctypes.byref(timer))
libc.timer_settime(timer, 0, struct.pack("4q", 0, 0, 0, 200_000_000), None)
os.kill(os.getpid(), signal.SIGSTOP)
time.sleep(5)
open("ran", "w")
"""
    machine.write("project/wake.py", program)
    _, theirs = pty.openpty()
    command = ["setsid", "--ctty", machine.callgate, "run", "python3", "wake.py"]
    process = machine.start(*command, stdin=theirs, stdout=theirs)
    os.waitpid(process.pid, os.WUNTRACED)
    eventually(lambda: subprocess.run(["pgrep", "-xf", "python3 wake.py"], check=False).returncode == 1)
    process.send_signal(signal.SIGCONT)
    assert "while it was suspended" in process.stderr.read() and machine.files() == ["wake.py"]


def test_a_terminal_works_with_ctrl_c_and_ctrl_z_and_cannot_be_typed_into(machine):
    program = """import fcntl, os, signal, sys, termios
signal.signal(signal.SIGINT, lambda *_: os.write(1, b"interrupted"))
try:
    fcntl.ioctl(0, termios.TIOCSTI, b"x")
except OSError:
    print("ready", [stream.isatty() for stream in (sys.stdin, sys.stdout, sys.stderr)])
print("got", open("/dev/tty").readline().upper())
"""
    machine.write("project/ask.py", program)
    ours, theirs = pty.openpty()
    machine.start("setsid", "--ctty", "bash", "--norc", "-i", stdin=theirs, stdout=theirs, stderr=theirs)

    def converse(typed, awaited):
        seen = b""
        os.write(ours, typed.encode())
        while awaited.encode() not in seen:
            assert select.select([ours], [], [], 10)[0], seen
            seen += os.read(ours, 4096)
        return seen

    converse(f"{machine.callgate} run python3 ask.py\n", "ready [True, True, True]")
    seen = converse("\x03", "interrupted") + converse("\x1a", "Stopped")
    seen += converse("fg\n", "ask.py") + converse("hello\n", "got HELLO")
    assert seen.count(b"interrupted") == 1


def test_without_confinement_nothing_runs_and_the_fix_is_named(machine):
    run = f"{machine.callgate} run touch ran"
    blocked = f"bwrap --dev-bind / / --unshare-user --disable-userns -- {run}"
    assert "user namespaces" in machine.outside(blocked, status=125)
    machine.admin("mount", "--bind", "/dev/null", "/usr/bin/bwrap")
    assert "apt install bubblewrap" in machine.outside(run, status=125)
    assert "! Sandbox: the sandbox needs bubblewrap" in machine.run(machine.callgate, "doctor", status=None)
    assert machine.files() == []
