"""Installs programs from Debian and conda-forge, unless they are there already."""

import os
import subprocess
from pathlib import Path
from typing import Any

SERVICE_POLICY = Path("/usr/sbin/policy-rc.d")


def run(*command: str | Path, **options: Any) -> None:
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, **options)


def conda(work: Path, package: str) -> Path:
    """Returns the prefix of an environment that holds the package."""
    prefix = work / "conda" / package
    if not (prefix / "bin" / package).exists():
        channel = ["--override-channels", "--channel", "conda-forge"]
        run("micromamba", "create", "--yes", "--prefix", prefix, *channel, package)
    return prefix


def is_installed(package: str) -> bool:
    query = ["dpkg-query", "--show", "--showformat=${db:Status-Status}", package]
    return subprocess.run(query, check=False, capture_output=True).stdout == b"installed"


def debian(*packages: str) -> None:
    if all(map(is_installed, packages)):
        return
    # Without a policy, Debian starts every server that it installs.
    needs_policy = not SERVICE_POLICY.exists()
    if needs_policy:
        SERVICE_POLICY.write_text("#!/bin/sh\nexit 101\n")
        SERVICE_POLICY.chmod(0o755)
    try:
        unattended = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
        run("apt-get", "update")
        run("apt-get", "install", "--yes", "--no-install-recommends", *packages, env=unattended)
    finally:
        if needs_policy:
            SERVICE_POLICY.unlink()
