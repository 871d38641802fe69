#!/usr/bin/env python3
"""Records ordinary HTTP traffic from real applications, one JSON line a request.

Usage: record.py WORK_DIR OUT.jsonl

Run it as root on Debian, with micromamba on PATH. An application is recorded once: to record it
again, delete its file in WORK_DIR/recordings. WORK_DIR must be readable by every user, because
Gitea refuses to run as root.
"""

import importlib
import os
import shutil
import sys
import traceback
from pathlib import Path

import install

# Each names a module record_NAME with a function record(work, state, traffic).
APPLICATIONS = ["django", "prometheus", "gitea", "wordpress", "jupyterlab", "documents"]


def enter_environment(work: Path) -> None:
    """Starts this script again in a Python that has Playwright and the Python applications."""
    environment = install.conda(work, "python")
    if Path(sys.prefix) == environment:
        return
    install.debian("chromium", "git")
    python = environment / "bin/python"
    install.run(python, "-m", "pip", "install", "playwright", "requests", "django", "jupyterlab")
    os.execv(python, [str(python), "-B", *sys.argv])


def record(application: str, work: Path, recording: Path) -> None:
    # Imported late, since it needs the environment above.
    from traffic import Traffic

    state = work / "state" / application
    shutil.rmtree(state, ignore_errors=True)
    state.mkdir(parents=True)
    traffic = Traffic()
    importlib.import_module(f"record_{application}").record(work, state, traffic)
    recording.parent.mkdir(exist_ok=True)
    traffic.save(recording)


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    work, output = (Path(argument).resolve() for argument in sys.argv[1:])
    enter_environment(work)
    lines: list[bytes] = []
    failed = []
    for application in APPLICATIONS:
        recording = work / "recordings" / f"{application}.jsonl"
        try:
            if not recording.exists():
                record(application, work, recording)
        except Exception:  # noqa: BLE001 - one broken application must not cost the others
            traceback.print_exc()
            failed.append(application)
            continue
        recorded = recording.read_bytes().splitlines(keepends=True)
        print(f"{application}: {len(recorded)} requests", flush=True)
        lines += recorded
    # Renamed into place, so that a reader never sees half a file.
    partial = output.with_suffix(".partial")
    partial.write_bytes(b"".join(lines))
    partial.replace(output)
    if failed:
        sys.exit(f"not recorded: {', '.join(failed)}")


if __name__ == "__main__":
    main()
