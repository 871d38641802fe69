"""JupyterLab: saving notebooks, the contents API and settings."""

import json
import os
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import texts
from browser import User, browse
from server import HOST, free_port, serve
from texts import chance
from traffic import Api, Traffic

OPTIONS = [
    "--allow-root",
    "--no-browser",
    "--ServerApp.terminals_enabled=False",
    "--LabApp.news_url=None",
    "--LabApp.extension_manager=readonly",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
]
CODE = [
    "import math\nprint(f'{math.pi:.3f}')",
    "prices = {'tea': 2.5, 'coffee': 3}\nsorted(prices.items(), key=lambda item: item[1])",
    "[n ** 2 for n in range(10) if n % 2 == 0]",
    "from statistics import mean\nmean([3, 5, 8]) > 4",
    'for day in ("Mon", "Tue"):\n    print(day.upper(), end=", ")',
]
SETTINGS = {
    "apputils-extension:themes": {"theme": "JupyterLab Dark", "theme-scrollbars": True},
    "docmanager-extension:plugin": {"autosave": True, "autosaveInterval": 60},
    "filebrowser-extension:browser": {"showFileSizeColumn": True},
    "fileeditor-extension:plugin": {"editorConfig": {"rulers": [80, 100], "lineWrap": False}},
    "notebook-extension:tracker": {"codeCellConfig": {"lineNumbers": True}, "recordTiming": True},
}
FOLDERS = ["analysis", "analysis/2025 Q3", "Übungen", "course_notes (old)"]


def cell() -> dict[str, Any]:
    common = {"id": chance.randbytes(4).hex(), "metadata": {}}
    if chance.random() < 0.5:
        return common | {"cell_type": "markdown", "source": texts.markdown()}
    code = {"cell_type": "code", "source": chance.choice(CODE)}
    return common | code | {"execution_count": None, "outputs": []}


def notebook() -> dict[str, Any]:
    kernel = {"name": "python3", "display_name": "Python 3 (ipykernel)", "language": "python"}
    cells = [cell() for _ in range(chance.randint(1, 5))]
    return {"cells": cells, "metadata": {"kernelspec": kernel}, "nbformat": 4, "nbformat_minor": 5}


def save_documents(api: Api) -> list[str]:
    """Returns the paths of the notebooks."""
    for folder in FOLDERS:
        api.call("PUT", f"/api/contents/{folder}", {"type": "directory"})
    notebooks = [f"{chance.choice(FOLDERS)}/{texts.slug()}.ipynb" for _ in range(30)]
    for path in notebooks:
        url = f"/api/contents/{path}"
        api.call("PUT", url, {"type": "notebook", "format": "json", "content": notebook()})
        api.get(url, type="notebook", content=1, hash=1)
        api.call("POST", f"{url}/checkpoints")
        draft, renamed = f"/api/contents/{texts.slug()}.txt", f"{texts.slug()}.md"
        api.call("PUT", draft, {"type": "file", "format": "text", "content": texts.markdown()})
        api.call("PATCH", draft, {"path": renamed})
        api.call("DELETE", f"/api/contents/{renamed}")
    return notebooks


def edit_notebook(user: User, path: str) -> None:
    page = user.page
    with user.attempt(f"the notebook {path}"):
        user.visit(f"/lab/tree/{path}", linger_ms=5000)
        page.locator(".jp-Notebook:visible .jp-InputPrompt").first.click(timeout=30_000)
        for code in chance.sample(CODE, 4):
            page.keyboard.press("b")
            page.keyboard.press("Enter", delay=300)
            page.keyboard.insert_text(code)
            page.keyboard.press("Control+Enter", delay=1000)
            page.keyboard.press("Control+s", delay=1000)
        # Opens the settings editor.
        page.keyboard.press("Control+,", delay=2000)


@contextmanager
def jupyterlab(state: Path) -> Iterator[tuple[str, str]]:
    """Yields the origin of a running server, and its token."""
    port, token = free_port(), secrets.token_hex(24)
    documents = state / "documents"
    documents.mkdir()
    jupyter = Path(sys.prefix) / "bin/jupyter-lab"
    command: list[str | Path] = [jupyter, *OPTIONS, f"--ip={HOST}", f"--port={port}", documents]
    environment = {
        "HOME": str(state),
        "PATH": f"{jupyter.parent}:{os.defpath}",
        "JUPYTER_TOKEN": token,
    }
    with serve(command, port, state, env=environment) as origin:
        yield origin, token


def record(work: Path, state: Path, traffic: Traffic) -> None:
    with jupyterlab(state) as (origin, token), browse(origin, traffic) as user:
        api = Api(origin, traffic, {"Authorization": f"token {token}"})
        notebooks = save_documents(api)
        for plugin, values in SETTINGS.items():
            raw = json.dumps(values, indent=4)
            api.call("PUT", f"/lab/api/settings/@jupyterlab/{plugin}", {"raw": raw})
        user.submit("/login?next=%2Flab", {"password": token})
        for path in notebooks[:3]:
            edit_notebook(user, path)
