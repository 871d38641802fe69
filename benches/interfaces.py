#!/usr/bin/env python3
"""Times each of Parapet's interfaces on a file of ordinary requests. Needs Linux and grpcio.

The file is gzipped JSON Lines. Servers are timed by their own CPU time, from a cold cache.
"""

import argparse
import gzip
import http.client
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any
from urllib.parse import quote

import grpc

Json = dict[str, Any]
PARAPET = os.environ.get("PARAPET", "target/release/parapet")
BATCH = 64
CLIENTS = 4
ROUNDS = 5
EVENTS = 100_000


def pinned(cores: str | None) -> list[str]:
    return ["taskset", "-c", cores] if cores else []


def command(title: str, rows: int, *words: object, cores: str | None = None) -> None:
    start, quiet = time.perf_counter(), subprocess.DEVNULL
    line = [*pinned(cores), PARAPET, *map(str, words)]
    process = subprocess.Popen(line, stdout=quiet, stderr=quiet)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{title} failed")
    seconds, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    print(f"{title:44}{rows / seconds:8.0f} a second ({seconds:.2f} s, {cpu:.2f} s of CPU)")


@contextmanager
def server(*words: object, cores: str | None = None) -> Iterator[tuple[int, Json]]:
    line = [*pinned(cores), PARAPET, *map(str, words), "--listen=127.0.0.1:0"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            yield process.pid, json.loads(next(iter(process.stdout or [])))
        finally:
            process.terminate()


def cpu_seconds(process: int) -> float:
    fields = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def served(title: str, rows: int, client: Callable[[Json], None], *flags: object) -> None:
    with server("serve", *flags) as (process, greeting):
        before = cpu_seconds(process)
        client(greeting)
        time.sleep(0.2)
        print(f"{title:44}{rows / (cpu_seconds(process) - before):8.0f} a CPU second", flush=True)


def connect(url: str) -> http.client.HTTPConnection:
    return http.client.HTTPConnection(url.removeprefix("http://"))


def post(path: str, calls: list[Any], greeting: Json) -> None:
    connection = connect(greeting["api"])
    for call in calls:
        connection.request("POST", path, call if type(call) is bytes else json.dumps(call))
        reply = connection.getresponse()
        if reply.read() and reply.status != 200:
            raise SystemExit(f"{path} answered {reply.status}")


def headers_of(record: Json) -> dict[str, bytes]:
    framing = ("connection", "content-length", "transfer-encoding")
    pairs = record.get("headers", {}).items()
    return {k.lower(): v.encode() for k, v in pairs if k.lower() not in framing and type(v) is str}


def ask_over_http(records: list[Json], greeting: Json) -> None:
    connection = connect(greeting["check"])
    for record in records:
        url = quote(record["url"], safe="".join(map(chr, range(33, 127))))
        body = record.get("body", "").encode() or None
        connection.request(record["method"], f"/envoy{url}", body, headers_of(record))
        connection.getresponse().read()


def field(tag: int, content: bytes) -> bytes:
    """One length-delimited field of a protocol buffer."""
    length, varint = len(content), b""
    while length > 127:
        length, varint = length >> 7, varint + bytes([length & 127 | 128])
    return bytes([tag << 3 | 2]) + varint + bytes([length]) + content


def ask_over_grpc(records: list[Json], greeting: Json) -> None:
    address = greeting["check"].removeprefix("http://")
    with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
        check = channel.unary_unary("/envoy.service.auth.v3.Authorization/Check")
        for record in records:
            pairs = headers_of(record).items()
            headers = b"".join(field(3, field(1, k.encode()) + field(2, v)) for k, v in pairs)
            message = field(2, record["method"].encode()) + headers
            message += field(4, record["url"].encode()) + field(12, record.get("body", "").encode())
            check(field(1, field(4, field(2, message))))


def time_servers(records: list[Json], folder: Path) -> None:
    rows = len(records)
    batches = [records[start : start + BATCH] for start in range(0, rows, BATCH)]
    tensors = [
        {"name": "request", "datatype": "BYTES", "shape": [len(batch)], "data": texts}
        for batch in batches
        for texts in [list(map(json.dumps, batch))]
    ]
    inferences = [{"inputs": [tensor]} for tensor in tensors]
    over_http = partial(ask_over_http, records)
    served("Envoy's route over HTTP", rows, over_http)
    served("  with events", rows, over_http, "--events-to", folder / "few")
    flags = ["--events-to", folder / "few", "--shadow-model=builtin"]
    served("  with events and a shadow", rows, over_http, *flags)
    flags = ["--events-to", folder / "events", "--threshold=0"]
    served("  with every request an event", rows, over_http, *flags)
    served("Envoy's route over gRPC", rows, partial(ask_over_grpc, records))
    served("/v1/detect, singly", rows, partial(post, "/v1/detect", records))
    served(f"/v1/detect, {BATCH} at a time", rows, partial(post, "/v1/detect", batches))
    infer = partial(post, "/v2/models/parapet/infer", inferences)
    served(f"Open Inference, {BATCH} at a time", rows, infer)
    start = time.perf_counter()
    with server("serve"):
        print(f"{'Start-up':44}{1000 * (time.perf_counter() - start):8.0f} ms")


def time_cores(records: list[Json]) -> None:
    """Batches that are encoded beforehand leave nearly all of the CPU to the server."""
    starts = range(0, len(records), BATCH)
    calls = [json.dumps(records[start : start + BATCH]).encode() for start in starts]
    shares = [calls[client::CLIENTS] for client in range(CLIENTS)]

    def seconds(cores: str) -> float:
        with server("serve", cores=cores) as (_, greeting), ThreadPoolExecutor(CLIENTS) as pool:
            start = time.perf_counter()
            list(pool.map(partial(post, "/v1/detect", greeting=greeting), shares))
            return time.perf_counter() - start

    for cores in ("0", "0,1"):
        rate = len(records) / median(seconds(cores) for _ in range(ROUNDS))
        print(f"{'/v1/detect on cores ' + cores:44}{rate:8.0f} a second")


def time_review(folder: Path) -> None:
    """Repeats the stored events until there are enough."""
    files = [file.read_bytes() for file in (folder / "events").iterdir()]
    count = sum(gzip.decompress(content).count(b"\n") for content in files)
    copies = -(-EVENTS // count)
    for number, content in enumerate(files * (copies - 1)):
        (folder / "events" / f"{number}.jsonl.gz").write_bytes(content)
    start = time.perf_counter()
    with server("review", "--events", folder / "events", "--cases", folder / "cases") as (_, page):
        connection = connect(page["page"])
        connection.request("GET", "/v1/groups")
        groups = len(json.load(connection.getresponse()))
        title = f"review, {count * copies} events in {groups} groups"
        print(f"{title:44}{time.perf_counter() - start:8.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--learn", action="store_true", help="also time augment and train")
    given = parser.parse_args()
    with gzip.open(given.data, "rt") as lines:
        records = [json.loads(line) for line in lines]
    rows, data = len(records), ["--benign", given.data]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "one").write_text(json.dumps(records[0]))
        time_servers(records, folder)
        time_cores(records)
        time_review(folder)
        command("scan of one request", 1, "scan", folder / "one")
        for words in (["scan", "--json"], ["eval"], ["compare", "--against=builtin"]):
            command(f"{words[0]}, one core", rows, *words, *data, cores="0")
            command(f"{words[0]}, all cores", rows, *words, *data)
        for stage in ["augment", "train"] if given.learn else []:
            command(stage, rows, stage, *data, "--out", folder / stage)


if __name__ == "__main__":
    main()
