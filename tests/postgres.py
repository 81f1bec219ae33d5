"""A PostgreSQL server of our own, in a scratch folder and on a free loopback port, which also speaks TLS."""

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path
from typing import Self


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


class Postgres:
    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="callgate-postgres-"))
        self.programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
        self.certificate = self.folder / "server.crt"
        self.port = free_port()
        self.numbers = itertools.count()
        # The server refuses to run as root.
        self.user = "nobody" if os.geteuid() == 0 else None

    def __enter__(self) -> Self:
        if self.user:
            shutil.chown(self.folder, self.user)
        self.run(self.programs / "initdb", "--no-sync", "--auth=trust", "--username=gate", "--encoding=UTF8", "data")
        subject = ["-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost"]
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "data/server.key"]
        leaf = ["-addext", "basicConstraints=critical,CA:FALSE", "-out", str(self.certificate)]
        self.run("openssl", "req", "-x509", *key, *subject, *leaf)
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        if (self.folder / "data/postmaster.pid").exists():
            self.stop()
        shutil.rmtree(self.folder)

    def run(self, *command: str | Path) -> str:
        done = subprocess.run(command, cwd=self.folder, user=self.user, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise RuntimeError(done.stdout + done.stderr)
        return done.stdout.strip()

    def start(self) -> None:
        options = f"-p {self.port} -h 127.0.0.1 -k {self.folder} -c ssl=on -c ssl_cert_file={self.certificate}"
        self.run(self.programs / "pg_ctl", "start", "--wait", "-D", "data", "-l", "log", "-o", options)

    def stop(self) -> None:
        """As a crash would."""
        self.run(self.programs / "pg_ctl", "stop", "--wait", "-D", "data", "-m", "immediate")

    def url(self, database: str) -> str:
        return f"postgres://gate@localhost:{self.port}/{database}"

    def sql(self, url: str, statement: str) -> str:
        return self.run(self.programs / "psql", "-XAt", "-v", "ON_ERROR_STOP=1", "-c", statement, url)

    def new_database(self) -> str:
        name = f"gate{next(self.numbers)}"
        self.sql(self.url("postgres"), f"CREATE DATABASE {name}")
        return self.url(name)
