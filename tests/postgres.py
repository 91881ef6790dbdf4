"""A throwaway Postgres server on loopback."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import count
from pathlib import Path

import psycopg

from monitor.store import Store


def find_programs():
    """The folder that holds the server's programs; Debian keeps it off the PATH."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    found = debian[-1] if debian else shutil.which("initdb")
    return Path(found).resolve().parent if found else None


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Postgres:
    def __init__(self, programs, *, durable=False):
        self.programs, self.durable = programs, durable
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="driftline-postgres-"))
        self.user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        self.numbers = count()

    def __enter__(self):
        if self.user:
            shutil.chown(self.folder, self.user)
        self._run(
            "initdb", "-U", "driftline", "-A", "trust", "-E", "UTF8", "--no-sync", "--no-locale"
        )
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k ''" + ("" if self.durable else " -F")
        self._run("pg_ctl", "start", "-w", "-l", self.folder / "log", "-o", options)

    def stop(self):
        self._run("pg_ctl", "stop", "-w", "-m", "immediate")

    @contextmanager
    def suspended(self):
        """Stops the server and its children, as a frozen machine would."""
        main = int((self.folder / "data/postmaster.pid").read_text().split()[0])
        os.kill(main, signal.SIGSTOP)
        children = subprocess.check_output(["ps", "-o", "pid=", "--ppid", str(main)]).split()
        try:
            for child in children:
                os.kill(int(child), signal.SIGSTOP)
            yield
        finally:
            for process in (*children, main):
                os.kill(int(process), signal.SIGCONT)

    @contextmanager
    def pgbouncer(self, program):
        """The port of a PgBouncer in transaction mode, in front of this server."""
        port = free_port()
        (self.folder / "users.txt").write_text('"driftline" ""\n')
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = trust\nauth_file = users.txt\n"
            "pool_mode = transaction\nserver_round_robin = 1\n"
        )
        command = [program, "--quiet", "pgbouncer.ini"]
        with subprocess.Popen(command, user=self.user, cwd=self.folder) as process:
            try:
                while process.poll() is None:
                    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                        break
                    time.sleep(0.02)
                yield port
            finally:
                process.kill()

    @contextmanager
    def database(self, like="template1"):
        """The URL of a new database: an empty one, or a copy of the one named."""
        name = f"test_{next(self.numbers)}"
        self.execute(f"CREATE DATABASE {name} TEMPLATE {like}")
        try:
            yield self.url(name)
        finally:
            self.execute(f"DROP DATABASE {name} WITH (FORCE)")

    @cached_property
    def new_store(self):
        """The name of a database with nothing but a store's tables, to be copied."""
        self.execute("CREATE DATABASE new_store")
        Store(self.url("new_store")).close()
        return "new_store"

    def url(self, name):
        return f"postgresql://driftline@127.0.0.1:{self.port}/{name}"

    def execute(self, statement):
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(statement)

    def _run(self, program, *arguments):
        command = [self.programs / program, "-D", self.folder / "data", *arguments]
        subprocess.run(
            command, user=self.user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL
        )
