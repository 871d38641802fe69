"""Requests that stream, and TLS to the detector."""

import contextlib
import socket
import ssl
import time
from pathlib import Path

import pytest
import trustme
from harness import CONFIGURATIONS, ROOT, Application, Request, detector, proxy

ATTACK = "?id=1%27+union+select+password+from+users--"
SCRIPT = b"q=<script>alert(document.cookie)</script>"


def arrives_before_its_end(port: int) -> bool:
    Application.stream_arrived.clear()
    with socket.create_connection(("127.0.0.1", port), timeout=20) as client:
        head = (
            b"POST /your-stream/chat HTTP/1.1\r\nHost: shop\r\nTransfer-Encoding: chunked\r\n\r\n"
        )
        client.sendall(head + b"2000\r\n" + b"a" * 0x2000 + b"\r\n")
        return Application.stream_arrived.wait(20)


@pytest.mark.parametrize("name", CONFIGURATIONS)
def test_a_named_stream_is_not_held_and_its_url_is_still_judged(
    name: str, model: Path, application: int
) -> None:
    has_bodies = name.startswith("envoy") or name == "traefik"
    flags = ["--streamed=/your-stream"] if has_bodies else ["--allow-bodyless"]
    with (
        detector(model, "--mode=enforce", *flags) as asked,
        proxy(name, asked.check, application) as port,
    ):
        assert arrives_before_its_end(port)
        assert name == "mirror" or Request(f"/your-stream/chat{ATTACK}").send(port)[0] == 403
        claim = [("Content-Type", "application/grpc"), ("Upgrade", "none")]
        for url in ["/login", "/your-stream/../login", "/your-stream/%2e%2e/login"] * has_bodies:
            status, text = Request(url, claim, SCRIPT).send(port)
            # Envoy refuses a gRPC call with an empty 200.
            assert status == 403 or (status, text) == (200, ""), url


def issue(authority: trustme.CA, name: str, folder: Path) -> trustme.LeafCert:
    folder.mkdir(exist_ok=True)
    certificate = authority.issue_cert(name)
    certificate.cert_chain_pems[0].write_to_path(folder / "tls.crt")
    certificate.private_key_pem.write_to_path(folder / "tls.key")
    authority.cert_pem.write_to_path(folder / "ca.crt")
    return certificate


def answers(port: int, trusted: trustme.CA, own: trustme.LeafCert | None) -> bool:
    context = ssl.create_default_context()
    trusted.configure_trust(context)
    if own:
        own.configure_cert(context)
    with (
        contextlib.suppress(OSError),
        socket.create_connection(("127.0.0.1", port), timeout=20) as plain,
        context.wrap_socket(plain, server_hostname="shop") as client,
    ):
        client.sendall(b"GET /envoy/ HTTP/1.1\r\nHost: shop\r\n\r\n")
        return client.recv(12).endswith(b"200")
    return False


@pytest.mark.parametrize("name", ["envoy-http", "envoy-grpc"])
def test_only_a_known_proxy_may_ask_over_tls_and_a_renewal_is_taken_up(
    name: str, model: Path, application: int, tmp_path: Path
) -> None:
    authority, renewed = trustme.CA(), trustme.CA()
    own, envoy = tmp_path / "own", tmp_path / "envoy"
    issue(authority, "shop", own)
    client = issue(authority, "envoy", envoy)
    added = (ROOT / "manifests/proxies/envoy-tls.yaml").read_text()
    flags = ["--mode=enforce", f"--check-tls={own}", f"--check-client-ca={envoy}/ca.crt"]
    with (
        detector(model, *flags) as asked,
        proxy(
            name, asked.check, application, added=added.replace("/etc/envoy/parapet", str(envoy))
        ) as port,
    ):
        assert [
            Request(f"/item{query}").send(port)[0]
            for query in ("", ATTACK, "?q=<svg/onload=alert(1)>")
        ] == [200, 403, 403]
        strangers = [None, renewed.issue_cert("envoy")]
        assert not any(answers(asked.check, authority, stranger) for stranger in strangers)
        (own / "tls.key").write_text("half written")
        time.sleep(1.5)
        assert answers(asked.check, authority, client)
        issue(renewed, "shop", own)
        assert any(answers(asked.check, renewed, client) or time.sleep(0.2) for _ in range(100))
