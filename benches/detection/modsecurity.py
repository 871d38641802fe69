"""The rule-based peer's verdicts, from benches/serving/modsecurity on loopback."""

import http.client
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

from runs import Json

SCRIPT = Path(__file__).parent.parent / "serving/modsecurity"
PRINTABLE = "".join(map(chr, range(33, 127)))
# Its protocol rules would otherwise block a log's requests for what the log left out.
IMPLIED = {"host": "example.com", "user-agent": "Mozilla/5.0", "accept": "*/*"}
OF_THE_CONNECTION = ("connection", "content-length", "transfer-encoding")


@contextmanager
def started() -> Iterator[http.client.HTTPConnection]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    with subprocess.Popen([SCRIPT, str(port)]) as server:
        try:
            while server.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.1)
            yield http.client.HTTPConnection("127.0.0.1", port, timeout=60)
        finally:
            server.terminate()


def blocks(server: http.client.HTTPConnection, record: Json) -> bool:
    given = {name.lower(): value for name, value in record.get("headers", {}).items()}
    headers = {
        name: value.encode()
        for name, value in (IMPLIED | given).items()
        if name not in OF_THE_CONNECTION
    }
    body = record.get("body", "").encode() or None
    server.request(record["method"], quote(record["url"], PRINTABLE), body, headers)
    reply = server.getresponse()
    reply.read()
    return reply.status != 200
