"""What becomes of attacks and of ordinary files when they are uploaded.

ATTACKS is a gzipped JSON Lines file of requests with one query value each. FOLDER holds any
ordinary files.
"""

import argparse
import random
from collections import defaultdict
from pathlib import Path

import robustness
from runs import Json, Runs, is_blocked, read, share

KINDS = ["csv", "gif", "jpg", "json", "md", "png", "svg", "ttf", "txt", "xml", "yaml", "zip"]
FILES_OF_A_KIND = 50
LARGEST_FILE = 1 << 20


def upload(content: str) -> Json:
    head = 'Content-Disposition: form-data; name="file"; filename="upload"'
    return {
        "method": "POST",
        "url": "/upload",
        "headers": {"Content-Type": "multipart/form-data; boundary=part-boundary"},
        "body": f"--part-boundary\r\n{head}\r\n\r\n{content}\r\n--part-boundary--\r\n",
    }


def blocked(runs: Runs, model: Path, records: list[Json]) -> list[bool]:
    return list(map(is_blocked, runs.scan(model, records)))


def attacks(runs: Runs, model: Path, data: Path) -> None:
    records = [record for record in read(data) if record["label"] == "malicious"]
    caught = [r for r, is_caught in zip(records, blocked(runs, model, records)) if is_caught]
    values = [robustness.fields_of(record)[0][1] for record in caught]
    table = "".join(f"{row},Ann Lee,{row % 97}.50\n" for row in range(100))
    notes = '# Notes\n\nIt\'s *one* of <b>these</b> (see `a/b`): "x" & y = {z};\n' * 10
    for title, before, after in [
        ("alone in a file", "", ""),
        ("in a cell of a table", f"{table}100,", f"\n{table}"),
        ("on a line of Markdown", notes, f"\n{notes}"),
    ]:
        found = blocked(runs, model, [upload(before + value + after) for value in values])
        print(f"Caught attacks that stay caught {title}: {share([sum(found)], len(values))}")


def ordinary(runs: Runs, model: Path, folders: list[Path]) -> None:
    by_kind = defaultdict(list)
    for path in sorted(path for folder in folders for path in folder.rglob("*")):
        if path.suffix[1:] in KINDS and path.is_file() and path.stat().st_size <= LARGEST_FILE:
            by_kind[path.suffix[1:]].append(path)
    for kind, paths in sorted(by_kind.items()):
        chosen = random.Random(0).sample(paths, min(len(paths), FILES_OF_A_KIND))
        records = [upload(path.read_bytes().decode(errors="replace")) for path in chosen]
        print(f"Blocked .{kind} files: {share([sum(blocked(runs, model, records))], len(chosen))}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, metavar="MODEL")
    parser.add_argument("attacks", type=Path, metavar="ATTACKS")
    parser.add_argument("folders", type=Path, nargs="+", metavar="FOLDER")
    given = parser.parse_args()
    attacks(Runs(None), given.model, given.attacks)
    ordinary(Runs(None), given.model, given.folders)
