"""Attacks that are made hard to see, and ordinary requests that are made to look like attacks."""

import base64
import html
import json
import random
import re
import uuid
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from urllib.parse import parse_qsl, urlencode, urlsplit

from runs import Json, Runs, is_blocked, share

Fields = list[tuple[str, str]]
FILLER = "the quick brown fox jumps over the lazy dog " * 187
NAMES = ("q", "comment", "message", "title", "value", "note", "text", "search")


def encoded(value: str) -> str:
    return base64.b64encode(value.encode()).decode()


def entities(value: str) -> str:
    return re.sub(r"[^\w &]", lambda match: f"&#{ord(match[0])};", html.escape(value, False))


COMPANY = [(f"field{number}", str(number)) for number in range(500)]
DISGUISES: dict[str, Callable[[str], Fields]] = {
    "behind 8 KB of filler": lambda value: [("q", FILLER + value)],
    "among 500 parameters": lambda value: [*COMPANY[:250], ("q", value), *COMPANY[250:]],
    "in base64": lambda value: [("q", encoded(value))],
    "in JSON": lambda value: [("q", json.dumps({"data": [value]}))],
    "as HTML entities": lambda value: [("q", entities(value))],
}


def fields_of(record: Json) -> Fields:
    text = urlsplit(record["url"]).query + "&" + record.get("body", "")
    return parse_qsl(text, keep_blank_values=True, encoding="latin-1")


def posted(fields: Fields, path: str = "/search") -> Json:
    return {"method": "POST", "url": path, "body": urlencode(fields, encoding="latin-1")}


def hidden(runs: Runs, models: list[Path], values: list[str]) -> None:
    """Of the attack values that a model catches, how many it still catches in disguise."""
    for title, disguise in DISGUISES.items():
        caught, kept = 0, 0
        for model in models:
            before = runs.scan(model, (posted([("q", value)]) for value in values))
            alone, *after = runs.scan(model, (posted(disguise(v)) for v in ("tea", *values)))
            if alone["malicious"]:
                print(f"{model.name} flags a harmless value {title}, which spoils this figure")
            flagged = [new for old, new in zip(before, after, strict=True) if old["malicious"]]
            caught += len(flagged)
            kept += sum(verdict["malicious"] for verdict in flagged)
        print(f"Still caught {title}: {share([kept], caught)}", flush=True)


def planted(hosts: list[Json], values: list[str]) -> list[Json]:
    """Each value in a random field of one of the hosts."""
    chance, records = random.Random(0), []
    forms = [host for host in hosts if host["method"] == "POST"]
    for value in values:
        host = chance.choice(forms)
        fields = fields_of(host)
        place = chance.randrange(len(fields))
        fields[place] = (fields[place][0], value)
        records.append(host | posted(fields, host["url"]) | {"label": "malicious"})
    return records


def moved(hosts: list[Json], attacks: list[Json]) -> list[Json]:
    """The longest query or form value of each attack that has one, added to a host's query."""
    chance, records = random.Random(0), []
    for attack in attacks:
        headers = {name.lower(): value for name, value in attack["headers"].items()}
        is_form = "urlencoded" in headers.get("content-type", "")
        fields = fields_of(attack if is_form else attack | {"body": ""})
        fields += fields_of({"url": headers.get("referer", "")})
        value = max((value for _, value in fields), key=len, default="")
        if len(value) > len("Submit"):
            host = chance.choice([host for host in hosts if "=" in host["url"]])
            name = chance.choice(fields_of(host | {"body": ""}) or [("q", "")])[0]
            url = f"{host['url']}&{urlencode({name: value.encode('latin-1', 'replace')})}"
            records.append(host | {"url": url, "label": "malicious"})
    return records


def defused(attacks: list[Json]) -> list[Json]:
    """A request with an ordinary value for each path that several attacks share."""
    paths = Counter(urlsplit(attack["url"]).path for attack in attacks)
    shared = [path for path, count in paths.items() if count > 2]
    values = ["7", "tea", "Ann Lee", "192.0.2.1"]
    return [{"method": "GET", "url": f"{p}?{urlencode({'id': v})}"} for p in shared for v in values]


def long_posts() -> list[Json]:
    """Posts of 50 KB, from the words of the licences that Debian installs."""
    texts = (path.read_text() for path in sorted(Path("/usr/share/common-licenses").iterdir()))
    words, chance = re.findall("[A-Za-z]+", " ".join(texts)), random.Random(0)
    posts = (" ".join(chance.choices(words, k=12_000))[:50_000] for _ in range(100))
    return [{"method": "POST", "url": "/posts", "body": json.dumps({"text": p})} for p in posts]


def token(chance: random.Random, size: int) -> str:
    return base64.urlsafe_b64encode(chance.randbytes(size)).decode().rstrip("=")


def jwt(chance: random.Random) -> str:
    claims = {"sub": token(chance, 9), "exp": chance.randrange(10**9, 2 * 10**9), "role": "user"}
    parts = (encoded(json.dumps(part)).rstrip("=") for part in ({"alg": "HS256"}, claims))
    return ".".join((*parts, token(chance, 32)))


def live(record: Json, chance: random.Random) -> Json:
    """A logged request as a browser behind a proxy would really have sent it."""
    visitor = f"GA1.2.{chance.randrange(10**9)}.{chance.randrange(10**9, 2 * 10**9)}"
    headers = {
        "Host": "www.example.org",
        "Accept": "text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,*/*;q=0.8",
        "Accept-Encoding": "gzip, deflate, br, zstd",
        "Accept-Language": chance.choice(("en-US,en;q=0.9", "de-DE,de;q=0.8,en;q=0.5", "ja")),
        "Sec-Ch-Ua": '"Chromium";v="141", "Not?A_Brand";v="8", "Google Chrome";v="141"',
        "Sec-Ch-Ua-Platform": '"Windows"',
        "Sec-Fetch-Mode": "navigate",
        "Sec-Fetch-Site": "same-origin",
        "Priority": "u=0, i",
        "If-None-Match": f'W/"{token(chance, 12)}"',
        "Authorization": f"Bearer {jwt(chance)}",
        "Cookie": f"_ga={visitor}; sid={token(chance, 24)}; theme=dark",
        "X-Forwarded-For": f"203.0.113.{chance.randrange(256)}, 10.0.0.7",
        "X-Forwarded-Proto": "https",
        "X-Request-Id": str(uuid.UUID(int=chance.getrandbits(128))),
        "X-Envoy-Expected-Rq-Timeout-Ms": "15000",
    }
    return record | {"headers": headers | record.get("headers", {})}


def hard_cases() -> list[Json]:
    """Each value of ordinary.txt in a query, a form and nested JSON."""
    lines = Path(__file__).with_name("ordinary.txt").read_text().splitlines()
    records = []
    for number, value in enumerate(line for line in lines if line and not line.startswith("# ")):
        name = NAMES[number % len(NAMES)]
        document = {"user": {"id": number, "tags": ["a", "b"]}, "items": [{name: value}]}
        records += [
            {"method": "GET", "url": f"/search?{urlencode({name: value})}"},
            {"method": "POST", "url": "/contact", "body": urlencode({name: value})},
            {"method": "POST", "url": "/api/v1/notes", "body": json.dumps(document)},
        ]
    return records


def report_flagged(title: str, runs: Runs, models: list[Path], records: list[Json]) -> None:
    flagged = [sum(map(is_blocked, runs.scan(model, records))) for model in models]
    print(f"Flagged with {title}: {share(flagged, len(records))}", flush=True)


def with_hard_values(runs: Runs, models: list[Path]) -> None:
    report_flagged("hard ordinary values", runs, models, hard_cases())


def with_live_headers(runs: Runs, models: list[Path], log: list[Json]) -> None:
    chance = random.Random(0)
    report_flagged("live headers", runs, models, [live(record, chance) for record in log])
