"""What the simulated user types."""

import random
import re
from functools import cache
from importlib.metadata import metadata

# Seeded, so that every run types much the same.
chance = random.Random(1)

PASSWORD = "Tr4il-mix&Tea!"
PEOPLE = [
    ("sobrien", "Siobhán", "O'Brien"),
    ("jose.nunez", "José", "Núñez"),
    ("mei_lin", "美玲", "林"),
    ("a-mueller", "Anne-Marie", "Müller"),
    ("dmitri84", "Дмитрий", "Соколов"),
    ("tdangelo", "Tony", "D'Angelo Jr."),
    ("priya", "Priya", "Raman"),
    ("kwame.b", "Kwame", "Boateng"),
]
TITLES = [
    "What's new in 2.4 (and what isn't)",
    "Q&A: shipping, returns & refunds",
    'The "Save" button stays grey',
    "Select a plan from the list",
    "Drop-off times for the spring fair",
    "50% off until Friday!",
    "Import fails for files > 10 MB",
    "[Docs] Update the install guide",
    "Café crème, s'il vous plaît",
    "Größe ändern: Schritt für Schritt",
    "会議の議事録 3月",
    "Отчёт за квартал",
    "Trade union meeting -- agenda",
    "C++ or C#: which one first?",
    "fix(parser): keep trailing commas",
    "Either/or: tea and coffee",
    "Release party 🎉",
    "Budget 2025/26; second draft",
    "Order #1042 hasn't arrived",
    "Sleep, diet and exercise",
]
SENTENCES = [
    "Thanks, that's fixed it! I'll close this if nobody objects.",
    "We're open Mon-Fri, 9:00-17:30 (except on holidays).",
    "It costs $12.50 + tax, or 3 for $30 -- whichever you'd prefer.",
    "She said \"not yet\", and I think she's right; let's wait.",
    "Could you select one of the dates and update the table where it's wrong?",
    "See https://example.org/guide?lang=en&page=2#setup for the steps.",
    "Write to help@example.com, or call +44 (0)20 7946 0123.",
    "My copy is in C:\\Users\\Sam\\Documents\\report (final).docx.",
    "Latency went from <5 ms to >40 ms after Tuesday's upgrade :(",
    "The shelf is 6' 2\" tall & about 80 cm wide.",
    "¿Podrías revisarlo mañana? ¡Muchas gracias!",
    "L'équipe n'a pas encore reçu l'accord du client.",
    "ご確認のほど、よろしくお願いいたします。",
    "+1, same here on Firefox 140 / Ubuntu 24.04 👍",
]
MARKDOWN = [
    "## Steps\n\n1. Open **Settings**\n2. Choose _Export_\n3. Wait",
    "- [x] Write the draft\n- [ ] Ask @priya to review\n- [ ] Close #2",
    "| Size | Price |\n|---|--:|\n| Small | $4 |\n| Large | $7 |",
    "> Does it happen every time?\n\nOnly with `retries = 0`.",
    "```python\ndef mean(values):\n    return sum(values) / len(values)\n```",
    '```json\n{"theme": "dark", "columns": [1, 2], "wrap": true}\n```',
    "See [the guide](docs/guide.md) and ![the chart](images/chart.png).",
]
DOCUMENTED_PACKAGES = [
    "django",
    "ipykernel",
    "ipython",
    "jupyter_client",
    "jupyter_server",
    "jupyterlab",
    "nbclient",
    "nbconvert",
    "traitlets",
]


@cache
def documentation() -> list[str]:
    """The prose paragraphs of the installed applications' own descriptions."""
    descriptions = (str(metadata(name).json.get("description", "")) for name in DOCUMENTED_PACKAGES)
    paragraphs = (part.strip() for text in descriptions for part in text.split("\n\n"))
    return [text for text in paragraphs if re.fullmatch(r"[A-Z][^<$]{60,600}", text)]


def title() -> str:
    return chance.choice(TITLES)


def sentence() -> str:
    return chance.choice(SENTENCES)


def paragraph() -> str:
    return chance.choice([chance.choice(documentation()), f"{sentence()} {sentence()}"])


def markdown() -> str:
    return "\n\n".join(chance.sample([paragraph(), sentence(), chance.choice(MARKDOWN)], 2))


def search() -> str:
    words = chance.choice([title(), paragraph()]).split()
    start = chance.randrange(len(words))
    return " ".join(words[start : start + chance.randint(1, 4)])


def slug() -> str:
    words = re.findall(r"\b[a-z]{3,}\b", " ".join(documentation()))
    return "-".join(chance.sample(words, chance.randint(2, 3)))
