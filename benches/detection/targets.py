"""Trains with the default settings and prints the detection figures of docs/results.md.

DATA is a folder of the public data sets as gzipped JSON Lines, laid out as that page says.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import mean

import modsecurity
import robustness
from runs import Json, Runs, arguments, evaluate, read, share

REAL_TRAFFIC = [
    "web/same-sites-dev",
    "web/other-sites-dev",
    "apps/ordinary-dev",
    "site-log/test",
    "web/attacks-dev",
    "apps/attacks-dev",
    "srbh2020/attacks-test",
]


class Targets:
    def __init__(self, runs: Runs, data: Path, seeds: int) -> None:
        self.runs, self.data, self.seeds = runs, data, range(seeds)

    def file(self, name: str) -> Path:
        plain = self.data / f"{name}.jsonl"
        return plain if plain.exists() else self.data / f"{name}.jsonl.gz"

    def trained(self, data: Path, *options: object) -> list[Path]:
        return [self.runs.train(data, "--seed", seed, *options) for seed in self.seeds]

    def augmented(self, name: str, *options: object) -> list[Path]:
        """`{seed}` in the name picks another file for each seed."""
        models = []
        for seed in self.seeds:
            source = self.file(name.format(seed=seed))
            data = self.runs.augment(source, "--seed", seed, *options)
            models.append(self.runs.train(data, "--seed", seed))
        return models

    def attack_values(self, *kinds: str) -> list[str]:
        records = [r for r in read(self.file("httpparams/test")) if r.get("attack") in kinds]
        return [robustness.fields_of(record)[0][1] for record in records]

    def report(self, title: str, models: list[Path], test: str | Path) -> None:
        data = test if isinstance(test, Path) else self.file(test)
        results = [evaluate(model, data) for model in models]
        first, figures = results[0], []
        attacks = first["truePositives"] + first["falseNegatives"]
        benign = first["rows"] - attacks
        if attacks and benign:
            scores = [100 * result["f1"] for result in results]
            figures.append(f"F1 {mean(scores):.2f} ({', '.join(f'{f1:.2f}' for f1 in scores)})")
        if attacks:
            figures.append(f"recall {share([r['truePositives'] for r in results], attacks)}")
        if benign:
            mistaken = [result["falsePositives"] for result in results]
            figures.append(f"false positives {share(mistaken, benign)}")
        print(f"{title}: {'; '.join(figures)}", flush=True)
        for kind, counts in first["attacks"].items():
            caught = [result["attacks"][kind]["caught"] for result in results]
            print(f"  {kind}: {share(caught, counts['rows'])}")

    def strict(self) -> None:
        models = self.trained(self.file("csic2010/strict-train"))
        self.report("CSIC, strict split", models, "csic2010/strict-test")
        hosts = [r for r in read(self.file("csic2010/strict-test")) if r["label"] == "benign"]
        injected = self.runs.write(robustness.planted(hosts, self.attack_values("sqli")))
        self.report("The strict model on HttpParams' SQL injection", models, injected)
        records = read(self.file("csic2010/culprits"))

        def is_right(record: Json, verdict: Json) -> bool:
            return [p["name"] for p in verdict["parameters"][:1]] == [record["culprit"]]

        right = [sum(map(is_right, records, self.runs.scan(model, records))) for model in models]
        print(f"Guilty parameter ranked first: {share(right, len(records))}")

    def strict_augmented(self) -> None:
        models = self.augmented("csic2010/strict-train", "--graft-pairs", 0)
        self.report("CSIC, strict split, with GIAAD", models, "csic2010/strict-test")

    def paper(self) -> None:
        models = self.trained(self.file("csic2010/paper-train"))
        self.report("CSIC, paper split", models, "csic2010/paper-test")

    def few_shot(self) -> None:
        name = "csic2010/few-shot-{seed}"
        plain = [self.runs.train(self.file(name.format(seed=s)), "--seed", s) for s in self.seeds]
        for title, models in {
            "no augmentation": plain,
            "GIAAD alone": self.augmented(name, "--graft-pairs", 0),
            "default augmentation": self.augmented(name),
        }.items():
            self.report(f"200 requests, {title}", models, "csic2010/strict-test")

    def ood(self) -> None:
        records = read(self.file("csic2010/paper-train"))
        normal = self.runs.write(record for record in records if record["label"] == "benign")
        for score in ("likelihood", "max-softmax"):
            models = self.trained(normal, "--architecture", "ood", "--ood-score", score)
            self.report(f"CSIC, normal traffic only, {score}", models, "csic2010/paper-test")

    def atrdf(self) -> None:
        self.report("ATRDF 1", self.trained(self.file("atrdf2023/train")), "atrdf2023/test")

    def httpparams(self) -> None:
        models = self.trained(self.file("httpparams/train"))
        self.report("HttpParams", models, "httpparams/test")
        benign = [r for r in read(self.file("httpparams/test")) if r["label"] == "benign"]
        robustness.with_live_headers(self.runs, models, benign[::4])

    def on_real_traffic(self, title: str, models: list[Path]) -> None:
        for name in REAL_TRAFFIC:
            self.report(f"{title}, {name}", models, name)
        hosts, attacks = read(self.file("web/same-sites-dev")), read(self.file("web/attacks-dev"))
        moved = self.runs.write(robustness.moved(hosts, attacks))
        self.report(f"{title}, web attacks in the sites' own requests", models, moved)
        injections = [r for r in read(self.file("httpparams/test")) if r.get("attack") == "sqli"]
        self.report(f"{title}, HttpParams' SQL injection", models, self.runs.write(injections))
        injections = [r for r in read(self.file("atrdf2023/test")) if "SQL" in r.get("attack", "")]
        self.report(f"{title}, ATRDF's SQL injection", models, self.runs.write(injections))
        flagged = partial(robustness.report_flagged, runs=self.runs, models=models)
        flagged("ordinary values at the attacks' paths", records=robustness.defused(attacks))
        flagged("50 KB of plain words", records=robustness.long_posts())
        robustness.with_hard_values(self.runs, models)
        robustness.with_live_headers(self.runs, models, read(self.file("site-log/test")))
        values = self.attack_values("sqli", "xss", "cmdi", "path-traversal")
        robustness.hidden(self.runs, models, values[::40])

    def builtin(self) -> None:
        self.on_real_traffic("builtin", [Path("builtin")])

    def site(self, name: str) -> None:
        log = self.file(f"{name}/train")
        models = [self.runs.train("--benign", log, "--seed", seed) for seed in self.seeds]
        self.on_real_traffic(f"Trained on {name}", models)

    def peer(self) -> None:
        with modsecurity.started() as server:
            for name in REAL_TRAFFIC:
                blocked = [modsecurity.blocks(server, record) for record in read(self.file(name))]
                print(f"ModSecurity, {name}: {share([sum(blocked)], len(blocked))}", flush=True)


ROWS: dict[str, Callable[[Targets], None]] = {
    "builtin": Targets.builtin,
    "site-log": lambda targets: targets.site("site-log"),
    "web": lambda targets: targets.site("web"),
    "modsecurity": Targets.peer,
    "strict": Targets.strict,
    "paper": Targets.paper,
    "few-shot": Targets.few_shot,
    "ood": Targets.ood,
    "atrdf": Targets.atrdf,
    "httpparams": Targets.httpparams,
    "strict-augmented": Targets.strict_augmented,
}

if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--only", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--seeds", type=int, choices=(1, 2, 3), default=3)
    given = parser.parse_args()
    targets = Targets(Runs(given.work), given.data, given.seeds)
    for row in given.only:
        ROWS[row](targets)
