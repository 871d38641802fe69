"""Collects distinct requests, and makes recorded calls to an HTTP API."""

import json
import sys
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import requests


def path_and_query(url: str) -> str:
    return urlsplit(url)._replace(scheme="", netloc="", fragment="").geturl()


class Traffic:
    def __init__(self) -> None:
        # Headers are not part of the key, or every script would be kept once for each Referer.
        self.headers: dict[tuple[str, str, bytes], dict[str, str]] = {}

    def has(self, method: str, url: str, body: bytes) -> bool:
        return (method, path_and_query(url), body) in self.headers

    def add(self, method: str, url: str, body: bytes, headers: dict[str, str]) -> None:
        # Both clients send these two, but do not always report them.
        implied = {"host": urlsplit(url).netloc}
        if body:
            implied["content-length"] = str(len(body))
        self.headers.setdefault((method, path_and_query(url), body), implied | headers)

    def save(self, path: Path) -> None:
        lines = []
        for (method, url, body), headers in self.headers.items():
            try:
                text = "" if b"\0" in body else body.decode()
            except UnicodeDecodeError:
                text = ""
            request = {"method": method, "url": url, "headers": headers, "body": text}
            lines.append(json.dumps(request | {"status": 200, "label": "benign"}) + "\n")
        path.write_text("".join(lines))


class Api:
    def __init__(self, base: str, traffic: Traffic, headers: dict[str, str] | None = None) -> None:
        self.base = base
        self.traffic = traffic
        self.session = requests.Session()
        # A proxy from the environment would take the traffic off loopback.
        self.session.trust_env = False
        self.session.headers.update(headers or {})

    def call(self, method: str, path: str, document: Any = None, **options: Any) -> Any:
        """Returns the reply's JSON, or None if it has none."""
        reply = self.session.request(
            method, self.base + path, json=document, timeout=60, allow_redirects=False, **options
        )
        sent = reply.request
        body = sent.body.encode() if isinstance(sent.body, str) else sent.body
        headers = {name.lower(): str(value) for name, value in sent.headers.items()}
        self.traffic.add(method, str(sent.url), body if isinstance(body, bytes) else b"", headers)
        if not reply.ok:
            print(f"{method} {path}: {reply.status_code} {reply.text[:120]!r}", file=sys.stderr)
        is_json = reply.content and "json" in reply.headers.get("Content-Type", "")
        return reply.json() if is_json else None

    def get(self, path: str, **query: Any) -> Any:
        return self.call("GET", path, params=query)

    def post(self, path: str, **document: Any) -> Any:
        return self.call("POST", path, document)
