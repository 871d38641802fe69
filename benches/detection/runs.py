"""Runs Parapet's own commands for the detection benchmarks."""

import argparse
import gzip
import hashlib
import json
import os
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

Json = dict[str, Any]
BINARY = os.environ.get("PARAPET", "target/release/parapet")


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--work", type=Path, help="keeps models, and reuses those it holds")
    return parser


def read(path: Path) -> list[Json]:
    with gzip.open(path, "rt") if path.suffix == ".gz" else path.open() as lines:
        return [json.loads(line) for line in lines]


class Runs:
    def __init__(self, work: Path | None) -> None:
        self.temporary = tempfile.TemporaryDirectory()
        self.work = work or Path(self.temporary.name)
        self.work.mkdir(parents=True, exist_ok=True)

    def augment(self, *options: object) -> Path:
        return self.make("augment", options, ".jsonl.gz")

    def train(self, *options: object) -> Path:
        return self.make("train", options, "")

    def make(self, command: str, options: Iterable[object], suffix: str) -> Path:
        words = [command, *map(str, options)]
        out = self.named(" ".join(words), suffix)
        if not out.exists():
            parapet(*words, "--out", out.with_name(f"new-{out.name}"))
            out.with_name(f"new-{out.name}").rename(out)
        return out

    def write(self, records: Iterable[Json]) -> Path:
        text = "".join(json.dumps(record) + "\n" for record in records)
        out = self.named(text, ".jsonl")
        out.write_text(text)
        return out

    def named(self, content: str, suffix: str) -> Path:
        return self.work / (hashlib.sha256(content.encode()).hexdigest()[:16] + suffix)

    def scan(self, model: Path, records: Iterable[Json]) -> list[Json]:
        lines = parapet("scan", "--json", "--model", model, self.write(records))
        return [json.loads(line) for line in lines.splitlines()]


def is_blocked(verdict: Json) -> bool:
    return verdict["malicious"] or "reason" in verdict


def evaluate(model: Path, data: object) -> Json:
    result: Json = json.loads(parapet("eval", "--json", "--model", model, data))
    return result


def parapet(*words: object) -> str:
    command = [BINARY, *map(str, words)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        raise SystemExit(f"{' '.join(command)} failed:\n{result.stderr}")
    return result.stdout


def share(counts: list[int], whole: int) -> str:
    """The mean of some counts as a percentage, and the counts."""
    mean = 100 * sum(counts) / len(counts) / whole
    return f"{mean:.2f}% ({', '.join(map(str, counts))} of {whole})"
