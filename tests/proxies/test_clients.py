"""The API port and the report, with real clients."""

import asyncio
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jsonschema
import kserve
import numpy
import openapi_spec_validator
import pytest
import tritonclient.http as triton
from harness import PARAPET, Request, detector, scan
from playwright.sync_api import Page, expect

HOSTILE = '</code></td><img src=x onerror="document.title=1"><script>document.title=1</script>'
REQUESTS = [Request("/item?id=17"), Request("/item?id=1%27+union+select+1,2+from+users--")]


def test_answers_follow_the_openapi_document(model: Path) -> None:
    records = [request.record() for request in [*REQUESTS, Request("/", [], b"[" * 99 + b"]" * 99)]]
    with detector(model) as asked:
        document = json.loads(Request("/openapi.json").send(asked.api)[1])
        answer = Request("/v1/detect", [], json.dumps(records).encode()).send(asked.api)[1]
    openapi_spec_validator.validate(document)
    operation = document["paths"]["/v1/detect"]["post"]
    for part, value in [
        (operation["requestBody"], records),
        (operation["responses"]["200"], json.loads(answer)),
    ]:
        schema = part["content"]["application/json"]["schema"]
        jsonschema.validate(value, {**schema, "components": document["components"]})
    assert "reason" in answer


def test_tritons_client_gets_the_verdicts_of_scan(model: Path) -> None:
    texts = numpy.array([json.dumps(request.record()) for request in REQUESTS], dtype=object)
    tensor = triton.InferInput("request", [len(texts)], "BYTES")
    with detector(model) as asked, triton.InferenceServerClient(f"127.0.0.1:{asked.api}") as client:
        assert client.is_server_live() and client.is_server_ready()
        assert client.is_model_ready("parapet") and not client.is_model_ready("other")
        assert client.get_server_metadata()["name"] == "parapet"
        assert client.get_model_metadata("parapet")["inputs"][0]["name"] == "request"
        result = client.infer("parapet", [tensor.set_data_from_numpy(texts, binary_data=False)])
        with pytest.raises(triton.InferenceServerException, match="binary_data=False"):
            client.infer("parapet", [tensor.set_data_from_numpy(texts)])
    verdicts = scan(model, REQUESTS)
    assert list(result.as_numpy("malicious")) == [False, True]
    assert list(result.as_numpy("score")) == pytest.approx([v["score"] for v in verdicts])
    assert json.loads(result.as_numpy("verdict")[1])["parameters"][0]["name"] == "id"


def test_kserves_client_gets_health_and_verdicts(model: Path) -> None:
    texts = [json.dumps(request.record()) for request in REQUESTS]

    async def ask(url: str) -> list[bool]:
        client = kserve.InferenceRESTClient(kserve.RESTConfig(protocol="v2"))
        assert await client.is_server_live(url) and await client.is_server_ready(url)
        assert await client.is_model_ready(url, "parapet")
        tensor = kserve.InferInput("request", [len(texts)], "BYTES", texts)
        answer = await client.infer(url, kserve.InferRequest("parapet", [tensor]), "parapet")
        await client.close()
        return list(answer.outputs[0].data)

    with detector(model) as asked, ThreadPoolExecutor() as apart:
        # The browser's fixture may hold this thread's event loop.
        assert apart.submit(asyncio.run, ask(f"http://127.0.0.1:{asked.api}")).result() == [
            False,
            True,
        ]
        nested = {
            "inputs": [{"name": "request", "shape": [2, 1], "data": [[text] for text in texts]}]
        }
        status, text = Request("/v2/models/parapet/infer", [], json.dumps(nested).encode()).send(
            asked.api
        )
    assert (status, json.loads(text)["outputs"][0]["data"]) == (200, [False, True])


def test_the_page_shows_verdicts_and_hostile_text_stays_text(model: Path, page: Page) -> None:
    def judge(text: str) -> None:
        page.get_by_role("textbox").fill(text)
        page.get_by_role("button").click()

    with detector(model) as asked:
        page.set_viewport_size({"width": 360, "height": 700})
        page.goto(f"http://127.0.0.1:{asked.api}/")
        page.get_by_role("button").click()
        expect(page.locator("#verdict")).to_have_text("Malicious")
        expect(page.locator("#reason")).to_contain_text("flagged from 0.")
        expect(page.locator("li").first).to_contain_text("1' or 1=1--")
        for text in [
            "https://shop.example/item?id=17",
            "curl -s 'https://shop.example/item?id=17' -H 'Accept: */*' | jq .",
            '10.0.0.1 - - [10/Oct/2030:13:55:36 +0000] "GET /item?id=17 HTTP/1.1" 200 9 "-" "curl/8"',
        ]:
            judge(text)
            expect(page.locator("#verdict")).to_have_text("Benign")
            expect(page.locator("#understood")).to_contain_text("/item?id=17")
        judge(f"POST /api HTTP/1.1\nHost: shop\n\n{json.dumps({HOSTILE: 'x' * 300})}")
        expect(page.locator("#parameters")).to_contain_text(HOSTILE)
        assert page.title() == "Parapet" and page.locator("img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        judge("POST /api\n\n" + "[" * 99 + "]" * 99)
        expect(page.locator("#verdict")).to_have_text("Not judged")
        judge('{"method": "GET"}')
        expect(page.get_by_role("alert")).to_contain_text("No verdict")
        expect(page.locator("#result")).to_be_hidden()


def test_the_report_is_whole_and_hostile_text_stays_text(tmp_path: Path, page: Page) -> None:
    rows = [
        {"method": "GET", "url": f"/{row}?q={['tea', '1+or+1'][row % 2]}", "label": row % 2}
        for row in range(200)
    ]
    # The same request under both labels is a mistake whatever the model says.
    twin = {"method": "POST", "url": "/", "body": json.dumps({"a": HOSTILE, "password": "hunter"})}
    rows += [{**twin, "label": label, "attack": HOSTILE, "split": "test"} for label in (0, 1)]
    command = [PARAPET, "train", "-", "--epochs=2", "--keep-secrets", "--out", str(tmp_path)]
    subprocess.run(command, input="\n".join(map(json.dumps, rows)), text=True, check=True)

    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator(".lead")).to_contain_text("ordinary requests would be blocked")
    expect(page.locator(".thresholds .chosen")).to_have_count(1)
    expect(page.locator(".lineage").first).to_contain_text("sha256:")
    expect(page.locator("section > svg")).to_have_count(4)
    expect(page.locator(".mistakes")).to_contain_text(f"body a={HOSTILE}")
    assert page.locator("img, script").count() == 0 and "hunter" not in page.content()
