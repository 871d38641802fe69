import os
import shutil
import subprocess
import threading
from collections.abc import Iterator
from http.server import ThreadingHTTPServer
from pathlib import Path

import pytest
from harness import PARAPET, Application
from playwright.sync_api import Page, sync_playwright


@pytest.fixture(scope="session")
def model(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A bundle trained on the sample traffic; PARAPET_MODEL names one that is at hand."""
    if "PARAPET_MODEL" in os.environ:
        return Path(os.environ["PARAPET_MODEL"]).absolute()
    folder = tmp_path_factory.mktemp("model")
    command = [PARAPET, "train", "builtin:sample", "--epochs=3", "--out", str(folder)]
    subprocess.run(command, check=True)
    return folder


@pytest.fixture(scope="session")
def application() -> Iterator[int]:
    ThreadingHTTPServer.request_queue_size = 128
    with ThreadingHTTPServer(("127.0.0.1", 0), Application) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_port
        server.shutdown()


@pytest.fixture
def page() -> Iterator[Page]:
    chromium = shutil.which("chromium")
    assert chromium, "chromium is not on the PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium).new_page()
