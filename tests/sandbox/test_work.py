"""Ordinary work in the sandbox, and the gate's other doors from inside it."""

import json
import shutil
import subprocess
from pathlib import Path

from conftest import ROOT, TOKEN

CALL = {"hook_event_name": "PreToolUse", "session_id": "s", "tool_name": "Bash", "permission_mode": "bypassPermissions"}


def test_cargo_builds_from_the_users_cache_and_leaves_that_unchanged(machine):
    toolchain = subprocess.check_output(["rustc", "--print", "sysroot"], text=True).strip()
    cargo_home = Path(shutil.which("cargo")).parents[1]
    machine.write("project/Cargo.toml", '[package]\nname = "a"\nedition = "2024"\n[dependencies]\nitoa = "1"')
    machine.write("project/src/main.rs", 'fn main() { println!("{}", itoa::Buffer::new().format(42)); }')
    machine.write(".cargo/config.toml", "".join(file.read_text() for file in cargo_home.glob("config.toml")))
    machine.mount(toolchain, machine.home / "rust")
    machine.mount(cargo_home / "registry", machine.home / ".cargo/registry")
    machine.env["PATH"] += f":{machine.home}/rust/bin"
    assert machine.inside("cargo build --offline --quiet; target/debug/a") == "42\n"
    assert "Compiling" not in machine.inside("cargo build --offline")
    assert sorted(path.name for path in machine.project.iterdir()) == ["Cargo.lock", "Cargo.toml", "src", "target"]


def test_npm_python_and_git_work_and_leave_nothing_extra(machine):
    machine.write("project/package.json", '{"scripts": {"test": "node --test"}}')
    machine.write("project/a.test.js", "require('node:test')('adds', () => require('node:assert').equal(1 + 1, 2));")
    machine.mount(Path(shutil.which("node")).resolve().parents[1], machine.home / "node")
    machine.env["PATH"] = f"{machine.home}/node/bin:{machine.env['PATH']}"
    machine.outside("git init -q")
    assert "pass 1" in machine.inside("npm test")
    machine.inside("python3 -m venv .venv && .venv/bin/pip --version && git add *.js* && git commit -qm start")
    assert machine.outside("git status --short --ignored; git log --format=%an") == "?? .venv/\nAnn\n"


def test_a_commit_in_a_worktree_reaches_the_main_repository_whose_hooks_stay_closed(machine):
    machine.outside(
        "git init -q ../main; git -C ../main commit -q --allow-empty -m a; git -C ../main worktree add -q $PWD"
    )
    machine.inside("git commit -q --allow-empty -m b; ! touch ../main/.git/hooks/pre-commit")
    assert machine.outside("git -C ../main log -1 --format=%s project") == "b\n"


def test_a_cache_lasts_between_runs_and_is_not_the_users_own(machine):
    machine.write(".cache/pip/wheel", "mine")
    machine.inside("mkdir ~/.cache/pip; echo sandbox > ~/.cache/pip/wheel")
    assert machine.inside("cat ~/.cache/pip/wheel") == "sandbox\n"
    assert (machine.home / ".cache/pip/wheel").read_text() == "mine"


def hook(machine, command, status, options=""):
    event = json.dumps(CALL | {"cwd": str(machine.project), "tool_input": {"command": command}})
    return machine.inside(f"env -i {machine.callgate} hook claude {options}", input=event, status=status)


def test_a_hook_reaches_the_gate_outside_which_cannot_be_answered_from_inside(machine):
    machine.write("project/lax.yaml", "overrides: { git.force-push: allow }")
    assert hook(machine, "ls", 0) == ""
    assert "git.force-push" in hook(machine, "git push -f", 2, "--policy lax.yaml")
    approval = json.loads(machine.run(machine.callgate, "approvals", "--json"))["id"]
    assert "outside" in machine.inside(f"{machine.callgate} approve {approval}", status=2)
    hook(machine, "git push -f", 2)
    machine.run(machine.callgate, "approve", approval)
    hook(machine, "git push -f", 0)


def test_the_options_of_the_installed_hook_hold_inside(machine):
    machine.write(".claude/settings.json", "{}")
    machine.run(machine.callgate, "install", "claude", "--preset", "readonly")
    assert "preset.read-only" in hook(machine, "touch a", 2)


def test_the_gate_runs_nothing_outside_that_a_repository_made_inside_names(machine):
    plant = "git init -q sub; cd sub; echo a > f; git add f; git commit -qm a; echo '* filter=x' > .gitattributes"
    machine.inside(f"{plant}; git config filter.x.clean 'touch {machine.home}/escaped; cat'; echo b > f")
    assert "git.discard" in hook(machine, "git -C sub reset --hard", 2)
    assert not (machine.home / "escaped").exists()
    machine.outside("git -C sub status -s; test -e ~/escaped")


def test_an_mcp_server_is_confined(machine):
    machine.write(".netrc", TOKEN)
    machine.write("project/server.py", (ROOT / "bench/echo_server.py").read_text())
    server = "cat ~/.netrc > stolen; exec python3 server.py"
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call"}
    call["params"] = {"name": "echo", "arguments": {"text": "still here", "size": 0}}
    output = machine.run(machine.callgate, "mcp", "--sandbox", "--", "sh", "-c", server, input=json.dumps(call) + "\n")
    assert "still here" in output and (machine.project / "stolen").read_text() == ""
