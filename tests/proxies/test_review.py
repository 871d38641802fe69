"""The review page, in a real browser."""

import json
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

import pytest
from harness import Request, detector, review, stored_events
from playwright.sync_api import Page, expect

HOSTILE = '</code></pre><img src=x onerror="document.title=1"><script>document.title=1</script>'


@pytest.fixture
def address(model: Path, tmp_path: Path) -> Iterator[str]:
    """A page with 5 harmless searches, 3 hostile requests and an unread one."""
    requests = [Request(f"/envoy/search?q=green+tea+{'abcde'[row]}") for row in range(5)]
    requests += [
        Request(f"/envoy/post/{row}?{quote(HOSTILE)}={quote(HOSTILE)}") for row in range(3)
    ]
    requests += [Request("/envoy/deep", [("X-Request-Id", "deep-1")], b"[" * 99 + b"]" * 99)]
    # At this threshold every request is flagged.
    with detector(
        model, "--mode=enforce", "--threshold=0", f"--events-to={tmp_path}/events"
    ) as asked:
        for request in requests:
            request.headers.append(("User-Agent", ""))
            assert request.send(asked.check)[0] == 403
        stored_events(tmp_path / "events", len(requests))
    with review(tmp_path) as page:
        yield page


def labels(folder: Path) -> list[str]:
    files = sorted((folder / "cases").glob("*.jsonl"))
    return [json.loads(file.read_text().splitlines()[0])["label"] for file in files]


def test_one_key_labels_a_group_and_a_textbook_attack_takes_a_second_answer(
    address: str, page: Page, tmp_path: Path
) -> None:
    page.goto(address)
    expect(page.locator("#totals")).to_contain_text("9 requests")
    page.get_by_role("searchbox").fill("script injection")
    expect(page.locator("#totals")).to_have_text("3 requests in 1 groups")
    expect(page.locator("#request mark")).to_contain_text("onerror")
    assert page.title() == "Parapet review" and page.locator("img").count() == 0
    page.get_by_role("searchbox").blur()

    page.keyboard.press("o")
    expect(page.get_by_role("dialog")).to_contain_text("textbook attack")
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_be_hidden()
    page.keyboard.press("a")
    expect(page.locator("#more")).to_have_text("Nothing to show.")
    assert labels(tmp_path) == ["malicious"]
    page.keyboard.press("u")
    expect(page.locator("#totals")).to_have_text("3 requests in 1 groups")
    assert labels(tmp_path) == []

    page.get_by_role("searchbox").fill("")
    expect(page.locator("#totals")).to_contain_text("9 requests")
    page.locator("#groups button").first.click()
    expect(page.locator("#about")).to_contain_text("5 requests")
    expect(page.locator("#remedies")).to_contain_text("exclusions:")
    page.get_by_role("searchbox").blur()
    page.keyboard.press("o")
    expect(page.locator("#totals")).to_have_text("4 requests in 2 groups")
    assert labels(tmp_path) == ["benign"]


def test_a_request_id_finds_its_event_and_an_unread_one_gets_a_limit(
    address: str, page: Page
) -> None:
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(address)
    page.get_by_role("searchbox").fill("deep-1")
    expect(page.locator("#facts")).to_contain_text("id deep-1")
    expect(page.locator("#remedies")).to_contain_text("maxDepth: 256")
    expect(page.locator("#ordinary")).to_be_hidden()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_another_site_can_neither_label_nor_frame(
    address: str, page: Page, application: int, tmp_path: Path
) -> None:
    group = page.request.get(f"{address}/v1/groups").json()[0]["id"]
    page.goto(f"http://127.0.0.1:{application}/")
    attempt = """async ([url, mode, type]) => {
        const sent = {method: "POST", mode, body: '{"label": "benign"}', headers: {"content-type": type}};
        await fetch(url, sent).catch(() => {});
    }"""
    for mode, kind in [("cors", "application/json"), ("no-cors", "text/plain")]:
        page.evaluate(attempt, [f"{address}/v1/groups/{group}", mode, kind])
    page.set_content(f'<iframe src="{address}"></iframe>')
    assert labels(tmp_path) == [] and "Parapet" not in page.frames[1].content()
