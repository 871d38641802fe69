#!/usr/bin/env python3
"""A detector under Enforce and a memory cap: a soak, then ordinary requests beside heavy ones.

Needs wrk, and Linux with the right to make a memory cgroup below this process's own.
"""

import argparse
import contextlib
import json
import re
import resource
import socket
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

# A pod's default memory request.
CAP_BYTES = 384 << 20
SLOW_CLIENTS = 1000
# For each kind in requests.lua: connections, and the pause between requests in milliseconds.
Clients = dict[str, tuple[int, int]]
ORDINARY: Clients = {"light": (4, 10), "browser": (4, 10), "form": (1, 200)}
HEAVY: Clients = {"costly": (8, 0), "upload": (8, 500)}
FULL_LOAD: Clients = {"light": (32, 0), "browser": (32, 0)}


@contextlib.contextmanager
def memory_cap() -> Iterator[list[str]]:
    """Yields the words that run a command under the cap."""
    version_1 = re.search(r":memory:/(.*)", Path("/proc/self/cgroup").read_text())
    if not version_1:
        yield ["systemd-run", "--user", "--scope", "--quiet", f"--property=MemoryMax={CAP_BYTES}"]
        return
    group = Path("/sys/fs/cgroup/memory", version_1[1], "parapet-load")
    group.mkdir()
    try:
        (group / "memory.limit_in_bytes").write_text(str(CAP_BYTES))
        yield ["sh", "-c", 'echo $$ >"$0" && exec "$@"', str(group / "cgroup.procs")]
    finally:
        group.rmdir()


@contextlib.contextmanager
def detector(binary: str, model: str) -> Iterator[tuple[int, int]]:
    """Yields its process id and the port for proxies."""
    serve = [binary, "serve", "--model", model, "--mode=enforce", "--listen=127.0.0.1:0"]
    with (
        memory_cap() as capped,
        subprocess.Popen(
            capped + serve, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
        ) as process,
    ):
        try:
            greeting = json.loads(next(iter(process.stdout or [])))
            yield process.pid, int(greeting["check"].rsplit(":")[-1])
            if process.poll() is not None:
                raise SystemExit(f"the detector ended with status {process.returncode}")
        finally:
            process.kill()


@contextlib.contextmanager
def load(port: int, clients: Clients, seconds: int) -> Iterator[None]:
    """Starts the clients. On leaving, waits for them and prints their figures."""
    script = Path(__file__).with_name("requests.lua")
    command = ["wrk", "-t1", f"-d{seconds}", "--timeout=30", f"-s{script}"]
    running = {
        kind: subprocess.Popen(
            [*command, f"-c{connections}", f"http://127.0.0.1:{port}", kind, str(pause)],
            stdout=subprocess.PIPE,
            text=True,
        )
        for kind, (connections, pause) in clients.items()
    }
    yield
    for kind, process in running.items():
        print(f"  {kind:8}{process.communicate()[0].splitlines()[-1]}")


def trickle(port: int, seconds: int) -> None:
    """Clients that send a byte a second: half of them in a header, half in a body."""
    starts = [
        b"GET /envoy/ HTTP/1.1\r\nX-Note: ",
        b"POST /envoy/ HTTP/1.1\r\nContent-Length: 100000\r\n\r\n" + b"a" * 10_000,
    ]
    with contextlib.ExitStack() as stack:
        clients = []
        for number in range(SLOW_CLIENTS):
            clients.append(stack.enter_context(socket.create_connection(("127.0.0.1", port))))
            clients[-1].sendall(starts[number % 2])
        for _ in range(seconds):
            time.sleep(1)
            for client in clients:
                client.sendall(b"a")


def megabytes(process: int, field: str) -> int:
    status = Path(f"/proc/{process}/status").read_text()
    return round(int(status.split(f"{field}:")[1].split()[0]) * 1024e-6)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--parapet", default="target/release/parapet")
    parser.add_argument("--soak", type=int, default=300, metavar="SECONDS")
    arguments = parser.parse_args()
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))

    with detector(arguments.parapet, arguments.model) as (process, port):
        with load(port, FULL_LOAD, arguments.soak):
            print("At full load, memory in MB:", end="")
            for _ in range(10):
                time.sleep(arguments.soak / 10)
                print("", megabytes(process, "VmRSS"), end="", flush=True)
            print()
        with load(port, ORDINARY, 10):
            print("At a low rate:")
        with load(port, ORDINARY | HEAVY, 30):
            print(f"Beside heavy requests and {SLOW_CLIENTS} slow clients:")
            trickle(port, 30)
        print(f"Peak memory: {megabytes(process, 'VmHWM')} MB")


if __name__ == "__main__":
    main()
