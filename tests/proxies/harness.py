"""Starts detectors, real proxies with the shipped configurations, and an application."""

import contextlib
import gzip
import http.client
import json
import os
import re
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[2]
PARAPET = os.environ.get("PARAPET", str(ROOT / "target/debug/parapet"))
CONFIGURATIONS = {
    "envoy-http": "envoy-http.yaml",
    "envoy-grpc": "envoy-grpc.yaml",
    "traefik": "traefik.yaml",
    "caddy": "Caddyfile",
    "nginx": "nginx-auth-request.conf",
    "mirror": "nginx-mirror.conf",
}
NGINX_MAIN = """
daemon off; master_process off; user root; pid nginx.pid; events {}
http {
    access_log off; client_max_body_size 0;
    client_body_temp_path body; proxy_temp_path proxy;
    fastcgi_temp_path unused; uwsgi_temp_path unused; scgi_temp_path unused;
    include nginx-*.conf;
}
"""


@dataclass
class Request:
    url: str
    headers: list[tuple[str, str]] = field(default_factory=list)
    body: bytes = b""

    @property
    def method(self) -> str:
        return "POST" if self.body else "GET"

    def send(self, port: int) -> tuple[int, str]:
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
        with contextlib.closing(connection):
            has_host = any(name == "Host" for name, _ in self.headers)
            connection.putrequest(self.method, self.url, skip_host=has_host)
            for name, value in [*self.all_headers(), ("Content-Length", len(self.body))]:
                connection.putheader(name, str(value))
            connection.endheaders(self.body)
            reply = connection.getresponse()
            return reply.status, reply.read().decode()

    def all_headers(self) -> list[tuple[str, str]]:
        return [("User-Agent", "curl/8.5.0"), *self.headers]

    def record(self) -> dict[str, Any]:
        headers: dict[str, list[str]] = {}
        for name, value in self.all_headers():
            headers.setdefault(name, []).append(value)
        body = self.body.decode()
        return {"method": self.method, "url": self.url, "headers": headers, "body": body}


class Application(BaseHTTPRequestHandler):
    """Answers with the headers of the detector that reached it."""

    stream_arrived = threading.Event()

    def do_GET(self) -> None:
        if self.path == "/your-stream/chat":
            self.stream_arrived.set()
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        names = ("Verdict", "Score", "Unjudged")
        seen = [self.headers.get_all(f"X-Parapet-{name}", []) for name in names]
        self.send_response(200)
        self.end_headers()
        self.wfile.write(" ".join(map(",".join, seen)).encode())

    do_POST = do_GET

    def log_message(self, format: str, *args: Any) -> None:
        pass


def scan(model: Path, requests: list[Request]) -> list[dict[str, Any]]:
    lines = "\n".join(json.dumps(request.record()) for request in requests)
    command = [PARAPET, "scan", "--model", str(model), "--json", "-"]
    output = subprocess.check_output(command, input=lines, text=True)
    return [json.loads(line) for line in output.splitlines()]


@contextlib.contextmanager
def running(command: list[str], **options: Any) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen(command, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@dataclass
class Detector:
    api: int
    check: int


@contextlib.contextmanager
def detector(model: Path, *flags: str) -> Iterator[Detector]:
    command = [PARAPET, "serve", "--model", str(model), "--listen=127.0.0.1:0", *flags]
    with running(command, stdout=subprocess.PIPE) as process:
        assert process.stdout
        greeting = json.loads(process.stdout.readline())
        yield Detector(*(int(greeting[name].rsplit(":", 1)[1]) for name in ("api", "check")))


@contextlib.contextmanager
def review(folder: Path) -> Iterator[str]:
    """Yields the address of the page for the events and cases in a folder."""
    command = [PARAPET, "review", "--events=events", "--cases=cases", "--listen=127.0.0.1:0"]
    with running(command, stdout=subprocess.PIPE, cwd=folder) as process:
        assert process.stdout
        yield json.loads(process.stdout.readline())["page"]


def stored_events(folder: Path, count: int) -> list[dict[str, Any]]:
    """Waits until the folder holds this many events."""
    for _ in range(1200):
        files = [gzip.decompress(file.read_bytes()) for file in sorted(folder.glob("*.gz"))]
        if len(lines := b"".join(files).splitlines()) >= count:
            return [json.loads(line) for line in lines]
        time.sleep(0.05)
    raise TimeoutError(f"fewer than {count} events")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def on_loopback(configuration: str, ports: dict[str, int]) -> str:
    """The shipped configuration with nothing changed but its addresses."""
    for name, port in ports.items():
        for written, local in [
            (rf"address: {name}, port_value: \d+", f"address: 127.0.0.1, port_value: {port}"),
            (rf"\b{name}:\d+", f"127.0.0.1:{port}"),
        ]:
            configuration = re.sub(written, local, configuration)
    own = ports["0.0.0.0"]
    configuration = configuration.replace("listen 10000", f"listen 127.0.0.1:{own}")
    caddy = f"{{\nadmin off\n}}\n:{own} {{\nbind 127.0.0.1"
    return configuration.replace(":10000 {", caddy)


def command_for(name: str, file: Path, port: int) -> list[str]:
    if name.startswith("envoy"):
        return [
            "envoy",
            "-c",
            str(file),
            "--concurrency",
            "1",
            "--disable-hot-restart",
            "-l",
            "error",
        ]
    if name == "traefik":
        return [
            "traefik",
            f"--providers.file.filename={file}",
            f"--entrypoints.web.address=127.0.0.1:{port}",
            "--global.checknewversion=false",
            "--global.sendanonymoususage=false",
        ]
    if name == "caddy":
        return ["caddy", "run", "--config", str(file)]
    file.with_name("main.conf").write_text(NGINX_MAIN)
    return ["nginx", "-e", "stderr", "-p", str(file.parent), "-c", "main.conf"]


@contextlib.contextmanager
def proxy(
    name: str, check: int, application: int, without: str = "", added: str = ""
) -> Iterator[int]:
    """Yields the port of a proxy that asks the detector at the port `check`.

    What matches the pattern `without` is left out of its configuration, and `added` ends it.
    """
    port = free_port()
    shipped = ROOT / "manifests/proxies" / CONFIGURATIONS[name]
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, shipped.name)
        ports = {"0.0.0.0": port, "shop": check, "app": application}
        file.write_text(on_loopback(re.sub(without, "", shipped.read_text()), ports) + added)
        environment = {"PATH": os.environ["PATH"], "HOME": folder}
        with running(command_for(name, file, port), env=environment) as process:
            # Traefik listens, and answers 404, before it has read its routes.
            for _ in range(1200):
                assert process.poll() is None, f"{name} has ended"
                with contextlib.suppress(OSError):
                    if Request("/").send(port) != (404, "404 page not found\n"):
                        break
                time.sleep(0.05)
            yield port
