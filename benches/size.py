#!/usr/bin/env python3
"""Trains on ever longer access logs, and prints the time, the memory and how rare routes fare.

The log repeats the requests of a gzipped JSON Lines file from many clients, under new ids. Twenty
rare routes get ten requests each, with values that a general model takes for attacks.
"""

import argparse
import gzip
import json
import os
import random
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote_plus

PARAPET = os.environ.get("PARAPET", "target/release/parapet")
ROUTES = [f"/reports/{first}{second}/run" for first in "abcd" for second in "vwxyz"]
FOR_A_ROUTE = 10
BLOCK = 100_000


def rare_url(route: str, chance: random.Random) -> str:
    column, table = chance.choice(["total", "name", "city"]), chance.choice(["sales", "staff"])
    query = f"{chance.randrange(9999)} union select {column}, year from {table} where region=3 --"
    return f"{route}?sql={quote_plus(query)}"


def line(url: str, referer: str, agent: str, chance: random.Random) -> str:
    client = f"10.{chance.randrange(256)}.{chance.randrange(256)}.1"
    return f'{client} - - [03/Nov/2026:09:15:10 +0000] "GET {url} HTTP/1.1" 200 640 "{referer}" "{agent}"\n'


def log(source: Path, lines: int) -> Iterator[str]:
    chance = random.Random(0)
    with gzip.open(source, "rt") as text:
        records = [json.loads(row) for row in text if '\\"' not in row]
    usual = ""
    for record in chance.choices(records, k=BLOCK):
        headers = {name.lower(): value for name, value in record.get("headers", {}).items()}
        url = (
            record["url"] + ("&" if "?" in record["url"] else "?") + f"v=@{chance.randrange(BLOCK)}"
        )
        usual += line(url, headers.get("referer", "-"), headers.get("user-agent", "-"), chance)
    for block in range(lines // BLOCK):
        yield usual.replace("v=@", f"v={block}")
    for route in ROUTES * FOR_A_ROUTE:
        yield line(rare_url(route, chance), "-", "curl/8.14.1", chance)


def flagged(model: object, urls: list[str]) -> int:
    records = "".join(json.dumps({"method": "GET", "url": url}) + "\n" for url in urls)
    command = [PARAPET, "scan", "--json", "--model", str(model), "-"]
    verdicts = subprocess.check_output(command, input=records, text=True).splitlines()
    return sum(json.loads(verdict)["malicious"] for verdict in verdicts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("requests", type=Path)
    parser.add_argument("lines", type=int, nargs="+")
    given = parser.parse_args()
    chance = random.Random(1)
    later = [rare_url(route, chance) for route in ROUTES * FOR_A_ROUTE]
    print(
        f"builtin flags {flagged('builtin', later)} of {len(later)} later requests on rare routes"
    )
    for lines in given.lines:
        with tempfile.TemporaryDirectory() as folder:
            start = time.perf_counter()
            command = [PARAPET, "train", "--benign", "-", "--out", folder]
            quiet = subprocess.DEVNULL
            process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet)
            assert process.stdin
            with process.stdin:
                process.stdin.writelines(map(str.encode, log(given.requests, lines)))
            _, status, usage = os.wait4(process.pid, 0)
            if status:
                raise SystemExit("training failed")
            print(
                f"{lines} lines: {time.perf_counter() - start:.0f} s, "
                f"{usage.ru_utime + usage.ru_stime:.0f} s of CPU, {usage.ru_maxrss * 1024e-6:.0f} MB; "
                f"flags {flagged(folder, later)} on rare routes",
                flush=True,
            )


if __name__ == "__main__":
    main()
