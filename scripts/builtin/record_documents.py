"""JupyterLab's API, used to save what the installed packages hold: documents, code and settings.

They bring the words, identifiers and languages that no generator of ours would think of.
"""

import json
import re
import sysconfig
from collections.abc import Iterator
from pathlib import Path

from record_jupyterlab import jupyterlab
from texts import chance
from traffic import Api, Traffic

# Code that runs other code, or prose about attacks, cannot be called harmless.
DOUBTFUL = re.compile(
    r"<script|javascript:|\bon[a-z]+=|\b(eval|exec|system|popen|alert|confirm|prompt)\(|subprocess"
    r"|__(import|class|globals|proto|subclasses|mro)__|constructor|cookie|/etc/|\.\./\.\./|<\?php"
    r"|\b(select|union|drop|insert|alter)\b|\b(curl|wget|bash|sudo)\b|<!entity|file:/|\.env\b",
    re.IGNORECASE,
)
# The ending of a file, and how many excerpts are saved of such files.
EXCERPTS = {"METADATA": 900, ".po": 900, ".py": 1200, ".html": 200, ".css": 150, ".yaml": 50}
LINES = 8
LONGEST = 500
SETTINGS_FILES = 400
IDENTIFIER_LISTS = 500


def files(ending: str) -> list[Path]:
    roots = [Path(sysconfig.get_path("data")), Path("/usr/share/wordpress")]
    return sorted(path for root in roots for path in root.rglob(f"*{ending}") if path.is_file())


def read(path: Path) -> str:
    return path.read_text(errors="ignore")


def excerpts(ending: str, count: int) -> Iterator[str]:
    for path in chance.choices(files(ending), k=count):
        text = read(path)
        lines = re.findall(r'^msg(?:id|str) "(.+)"$', text, re.MULTILINE) or text.splitlines()
        start = chance.randrange(len(lines) or 1)
        yield "\n".join(lines[start : start + LINES])[:LONGEST]


def settings() -> Iterator[object]:
    paths = [path for path in files(".json") if path.stat().st_size < 8000]
    for path in chance.sample(paths, min(SETTINGS_FILES, len(paths))):
        try:
            yield json.loads(read(path))
        except ValueError:
            continue


def identifiers() -> Iterator[dict[str, str]]:
    """Properties as a page's scripts report them: names and values from real programs."""
    pattern = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{3,30}")
    names = {name for path in files(".js") for name in pattern.findall(read(path)[:300_000])}
    pool = sorted(name for name in names if not DOUBTFUL.search(name))
    for _ in range(IDENTIFIER_LISTS):
        keys = (".".join(chance.choices(pool, k=chance.randint(1, 3))) for _ in range(60))
        yield {key: chance.choice(["true", "1", *chance.choices(pool, k=5)]) for key in keys}


def record(work: Path, state: Path, traffic: Traffic) -> None:
    with jupyterlab(state) as (origin, token):
        api = Api(origin, traffic, {"Authorization": f"token {token}"})
        for ending, count in EXCERPTS.items():
            for text in excerpts(ending, count):
                if not DOUBTFUL.search(text):
                    document = {"type": "file", "format": "text", "content": text}
                    api.call("PUT", "/api/contents/notes.txt", document)
        for data in [*settings(), *identifiers()]:
            if isinstance(data, dict) and not DOUBTFUL.search(json.dumps(data)):
                api.call(
                    "PUT", "/lab/api/workspaces/notes", {"data": data, "metadata": {"id": "notes"}}
                )
