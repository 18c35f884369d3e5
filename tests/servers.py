"""Real Cavity, Redis and PostgreSQL processes on free ports, for tests and benchmarks."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from types import MappingProxyType

import httpx
import psutil

CAVITY = str(Path(sys.executable).with_name("cavity"))


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def until(condition, seconds=60, pause=0.05):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(httpx.TransportError, ConnectionError):
            if value := condition():
                return value
        time.sleep(pause)
    raise TimeoutError(f"Still not so after {seconds} s")


class Process:
    def __init__(self, command, log, **options):
        self.command, self.log, self._options = [str(part) for part in command], Path(log), options
        self.start()

    def start(self):
        with self.log.open("a") as log:
            self.popen = subprocess.Popen(self.command, stdout=log, stderr=log, **self._options)

    def stop(self, how=signal.SIGTERM):
        self.popen.send_signal(how)
        return self.popen.wait(30)

    def workers(self):
        children = psutil.Process(self.popen.pid).children()
        return [child for child in children if {"worker.pool", "worker.broker"} & set(_command_of(child))]


def _command_of(process):
    with suppress(psutil.Error):
        return process.cmdline()
    return []


class Redis(Process):
    def __init__(self, folder, tls=False):
        self.port = free_port()
        self.url, listening = f"redis://127.0.0.1:{self.port}", ["--port", self.port]
        if tls:
            self.certificate, key = folder / "certificate.pem", folder / "key.pem"
            request = "openssl req -x509 -nodes -newkey rsa:2048 -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
            subprocess.run(
                [*request.split(), "-keyout", key, "-out", self.certificate], check=True, capture_output=True
            )
            self.url = f"rediss://127.0.0.1:{self.port}?ssl_ca_certs={self.certificate}"
            listening = ["--port", 0, "--tls-port", self.port, "--tls-auth-clients", "no"]
            listening += ["--tls-cert-file", self.certificate, "--tls-key-file", key]
        super().__init__(
            ["redis-server", "--bind", "127.0.0.1", *listening, "--save", ""], folder / "redis.log", cwd=folder
        )

    def start(self):
        super().start()
        until(lambda: socket.create_connection(("127.0.0.1", self.port)).close() or True)


def postgres_program(name):
    return shutil.which(name) or max(map(str, Path("/usr/lib/postgresql").glob(f"*/bin/{name}")), default=None)


class Postgres(Process):
    def __init__(self):
        self.folder, self.port = Path(tempfile.mkdtemp()), free_port()
        account = {"user": "nobody", "cwd": self.folder} if os.geteuid() == 0 else {}  # it refuses to run as root
        if account:
            shutil.chown(self.folder, "nobody")
        data = self.folder / "data"
        subprocess.run(
            [postgres_program("initdb"), "-D", data, "-U", "cavity", "-A", "trust", "-E", "UTF8", "--no-sync"],
            check=True,
            capture_output=True,
            **account,
        )
        super().__init__(
            [postgres_program("postgres"), "-D", data, "-p", self.port, "-h", "127.0.0.1", "-k", ""],
            self.folder / "log",
            **account,
        )

    def start(self):
        super().start()
        probe = [
            postgres_program("pg_isready"),
            "-q",
            "-h",
            "127.0.0.1",
            "-p",
            str(self.port),
            "-U",
            "cavity",
            "-d",
            "postgres",
        ]
        until(lambda: subprocess.run(probe).returncode == 0)

    def new_database(self, name=None):
        """An empty one, in place of any with that name."""
        name, address = (
            name or f"cavity{time.monotonic_ns()}",
            ["-h", "127.0.0.1", "-p", str(self.port), "-U", "cavity"],
        )
        for program, *options in (["dropdb", "--if-exists", "--force"], ["createdb"]):
            subprocess.run([postgres_program(program), *options, *address, name], check=True, capture_output=True)
        return f"postgresql://cavity@127.0.0.1:{self.port}/{name}"

    def remove(self):
        self.stop(signal.SIGINT)
        shutil.rmtree(self.folder)


class Cavity:
    """`cavity serve`, and with `broker_url` a `cavity worker`. Keyword arguments are settings."""

    usual = MappingProxyType({})

    def __init__(self, folder, **settings):
        self.folder, self.data, self.port = Path(folder), Path(folder) / "data", free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("CAVITY_")}
        self.env |= _variables({"data_dir": self.data, **self.usual, **settings})
        self.http = self.client()
        self.api, self.worker_commands = None, []

    def client(self, token=None):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return httpx.Client(base_url=self.url, headers=headers, timeout=3600, trust_env=False)

    def command(self, *arguments, **settings):
        return subprocess.run(
            [CAVITY, *arguments], env=self.env | _variables(settings), capture_output=True, text=True, timeout=100
        )

    def add_worker(self, *command, **settings):
        self.worker_commands.append(
            Process([CAVITY, *(command or ["worker"])], self.folder / "cavity.log", env=self.env | _variables(settings))
        )
        return self.worker_commands[-1]

    def start(self, workers=1):
        self.api = Process([CAVITY, "serve", "--port", self.port], self.folder / "cavity.log", env=self.env)
        for _ in range(workers if "CAVITY_BROKER_URL" in self.env else 0):
            self.add_worker()
        return self

    def wait_until_ready(self):
        try:
            until(lambda: self.http.get("/readyz").is_success, 180, 0.1)
        except TimeoutError:
            raise TimeoutError(self.log[-3000:]) from None

    @property
    def log(self):
        return (self.folder / "cavity.log").read_text()

    def workers(self):
        return [worker for parent in self.worker_commands or [self.api] for worker in parent.workers()]

    def stop(self):
        for process in [self.api, *self.worker_commands]:
            if process:
                process.stop()
        self.api, self.worker_commands = None, []

    def __enter__(self):
        if not self.api:
            self.start()
        try:
            self.wait_until_ready()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_):
        self.stop()


def _variables(settings):
    return {f"CAVITY_{name.upper()}": str(value) for name, value in settings.items()}
