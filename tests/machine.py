"""A user's machine for the sandbox's tests: a scratch home, in network and mount namespaces that have only loopback."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

IS_ROOT = os.geteuid() == 0
NOBODY = 65534

# A documentation address, which the gate takes for a public one. Here it is on the namespace's own loopback.
PUBLIC = "203.0.113.7"
HOSTS = f"127.0.0.1 localhost\n{PUBLIC} pkg.example other.example\n127.0.0.1 rebound.example\n"


class Machine:
    def __init__(self, callgate, user):
        # Not under /tmp, which the sandbox replaces.
        self.root = Path(tempfile.mkdtemp(dir="/srv" if IS_ROOT else None)).resolve()
        self.home, self.project = self.root / "home", self.root / "home/project"
        self.project.mkdir(parents=True)
        (self.root / "hosts").write_text(HOSTS)
        self.callgate = str(self.root / "callgate")
        (self.root / "callgate").touch()
        self.env = {"HOME": str(self.home), "PATH": "/usr/bin:/bin", "LANG": "C.UTF-8"}
        self.is_nobody = IS_ROOT and user == "ordinary"
        own_user = [] if IS_ROOT else ["--map-root-user"]
        holder = ["unshare", *own_user, "--net", "--mount", "sh", "-c", "echo; exec cat"]
        self.processes = [subprocess.Popen(holder, stdin=subprocess.PIPE, stdout=subprocess.PIPE)]
        self.processes[0].stdout.readline()
        entered = [] if IS_ROOT else ["--user", "--preserve-credentials"]
        self.enter = [
            "nsenter",
            "-t",
            str(self.processes[0].pid),
            *entered,
            "--net",
            "--mount",
            f"--wdns={self.project}",
        ]
        lower = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
        self.become = [] if user == "root" else lower if IS_ROOT else ["unshare", "--map-user=1000", "--map-group=1000"]
        self.admin("sh", "-c", f"ip link set lo up && ip address add {PUBLIC}/32 dev lo")
        self.mount(self.root / "hosts", "/etc/hosts")
        self.mount(callgate, self.callgate)
        self.write(".gitconfig", "[user]\nname = Ann\nemail = ann@example.com\n")

    def close(self):
        for process in reversed(self.processes):
            process.kill()
            process.wait()
        shutil.rmtree(self.root)

    def admin(self, *command):
        subprocess.run([*self.enter, *map(str, command)], check=True)

    def mount(self, source, target):
        """Shows one of the real machine's files here, read-only, wherever its own folders may be closed."""
        if Path(source).is_dir():
            Path(target).mkdir(parents=True, exist_ok=True)
        self.admin("mount", "--bind", "-o", "ro", source, target)

    def write(self, name, text):
        (self.home / name).parent.mkdir(parents=True, exist_ok=True)
        (self.home / name).write_text(text)
        if self.is_nobody:
            subprocess.run(["chown", "-R", f"{NOBODY}:{NOBODY}", self.root], check=True)

    def policy(self, text):
        self.write(".config/callgate/policy.yaml", text)

    def start(self, *command, env=None, **options):
        words = [*self.enter, *self.become, *map(str, command)]
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        self.processes.append(subprocess.Popen(words, env=self.env | (env or {}), **streams | options))
        return self.processes[-1]

    def run(self, *command, status=0, input="", env=None):
        """Returns standard output and standard error together. A `status` of None asks that the command fails."""
        process = self.start(*command, env=env)
        output = "".join(process.communicate(input, timeout=120))
        assert process.returncode not in (0, 125) if status is None else process.returncode == status, output
        return output

    def outside(self, script, **options):
        return self.run("sh", "-ec", script, **options)

    def confined(self, script, *flags):
        return [self.callgate, "run", *flags, "--", "sh", "-ec", script]

    def inside(self, script, *flags, **options):
        return self.run(*self.confined(script, *flags), **options)

    def started(self, script, *flags):
        """Runs inside, and returns once the script has printed a line."""
        process = self.start(*self.confined(script, *flags))
        assert process.stdout.readline(), process.stderr.read()
        return process

    def serve(self, code):
        """Runs a server in Python outside, and returns once that has printed a line."""
        server = subprocess.Popen([*self.enter, sys.executable, "-uc", code], stdout=subprocess.PIPE, text=True)
        self.processes.append(server)
        assert server.stdout.readline()
        return server

    def files(self):
        return sorted(str(path.relative_to(self.project)) for path in self.project.rglob("*"))
