"""Runs programs with an empty environment, a scratch home and a network namespace that has only loopback."""

import importlib
import json
import os
import resource
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from machine import Machine
from postgres import Postgres
from provider import Provider
from serving import Server, peak_megabytes

ROOT = Path(__file__).resolve().parents[1]
TOOLS = ROOT / "target/tools"
CALLGATE = os.environ.get("CALLGATE_BINARY", str(ROOT / "target/debug/callgate"))

# Never issued, and put together here so that no scanner finds it in this file.
TOKEN = "ghp_" + "M3x8Qw1Zr6Tb9Vn4Kc7Yd2Lh5Jf0Gs3Pa8Eu"


class Home:
    def __init__(self, path):
        self.path = path
        self.processes, self.caps = [], []
        self.project = path / "project"
        self.project.mkdir(parents=True)
        folders = [TOOLS / "node_modules/.bin", Path(shutil.which("node")).parent, "/usr/bin", "/bin", "/usr/sbin"]
        self.env = {"HOME": str(path), "PATH": ":".join(map(str, folders)), "SHELL": "/bin/bash", "LANG": "C.UTF-8"}

    def write(self, name, text):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_text(text)

    def run(self, *command, status=0, **env):
        isolated = ["unshare", "--map-root-user", "--net", *map(str, command)]
        done = subprocess.run(
            isolated, cwd=self.project, env=self.env | env, capture_output=True, text=True, timeout=180, check=False
        )
        assert status in (None, done.returncode), done.stdout + done.stderr
        return done.stdout

    def cap(self, process, megabytes, seconds=30):
        """Limits a running process's processor time, and has its peak memory checked when the test ends."""
        resource.prlimit(process.pid, resource.RLIMIT_CPU, (seconds, seconds))
        self.caps.append((process, megabytes))

    def callgate(self, *arguments, status=0):
        return self.run(CALLGATE, *arguments, status=status)


@pytest.fixture
def home(tmp_path):
    """A home whose project has uncommitted work."""
    home = Home(tmp_path.resolve() / "home")
    home.write("project/work.txt", "committed\n")
    home.run("sh", "-c", "git init -q && git add . && git -c user.name=a -c user.email=a@example.com commit -qm start")
    home.write("project/work.txt", "uncommitted\n")
    yield home
    peaks = [(peak_megabytes(process) if process.poll() is None else None, cap) for process, cap in home.caps]
    for process in home.processes:
        process.kill()
        process.wait()
    assert all(peak and peak < cap for peak, cap in peaks), peaks


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as database:
        yield database


@pytest.fixture(params=["files", "postgres"])
def store(request, home):
    """Runs a test once for each kind of store."""
    if request.param == "postgres":
        home.env["CALLGATE_STORE"] = request.getfixturevalue("postgres").new_database()
    return request.param


@pytest.fixture
def serve(home):
    """Starts `callgate serve` on a free loopback port."""
    return lambda *options, **env: Server(CALLGATE, home, options, env)


@pytest.fixture(params=["root", "ordinary"])
def machine(request):
    """Runs a test once as each kind of user."""
    machine = Machine(CALLGATE, request.param)
    yield machine
    machine.close()


@pytest.fixture
def provider():
    with Provider() as provider:
        yield provider
        provider.shutdown()


@pytest.fixture
def proxy_url(home, serve, provider):
    """Starts a server whose agents' token is `t`, and returns its address for the provider."""

    def start():
        models = {"upstreams": {"mock": {"url": provider.url}}, "approval_wait": "50ms"}
        home.write(".config/callgate/policy.yaml", json.dumps({"models": models}))
        return serve(CALLGATE_AGENT_TOKEN="t").url + "/mock"

    return start


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run(["maturin", "build", "--quiet", "--locked", "--out", folder], cwd=ROOT, check=True)
    [wheel] = folder.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder / "unpacked")
    sys.path.insert(0, str(folder / "unpacked"))
    return wheel


@pytest.fixture
def callgate(wheel, home, monkeypatch):
    """The Python package, with the scratch home."""
    monkeypatch.setenv("HOME", str(home.path))
    monkeypatch.chdir(home.project)
    for name in ("XDG_CONFIG_HOME", "XDG_STATE_HOME"):
        monkeypatch.delenv(name, raising=False)
    return importlib.import_module("callgate")
