"""Gitea: issues in Markdown, the wiki, file edits, pull requests and search."""

import base64
import os
import shutil
from pathlib import Path
from typing import Any

import install
import texts
from browser import User, browse
from server import HOST, free_port, serve
from texts import PASSWORD, chance
from traffic import Api, Traffic

# Gitea refuses to run as root.
ACCOUNT = "nobody"
SETTINGS = """\
RUN_USER = {account}
[server]
HTTP_ADDR = {host}
HTTP_PORT = {port}
ROOT_URL = http://{host}:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
; A slow hash would be computed again for every API call.
PASSWORD_HASH_ALGO = pbkdf2$1$32
[picture]
DISABLE_GRAVATAR = true
[cron.update_checker]
ENABLED = false
"""
REPOSITORIES = ["garden-club/handbook", "garden-club/seed_shop.web", "garden-club/Planner"]
FILES = ["docs/guide.md", "docs/Release notes.md", "CHANGELOG.md", "notes/résumé.txt"]
AVOID = r"logout|/archive/|/raw/|\.(diff|patch|rss|atom)$|swagger|lang=|stacktrace|diagnosis"


def encoded_markdown() -> str:
    return base64.b64encode(texts.markdown().encode()).decode()


def fill_repository(api: Api, repository: str) -> None:
    owner, name = repository.split("/")
    api.post(f"/orgs/{owner}/repos", name=name, description=texts.sentence(), auto_init=True)
    base = f"/repos/{repository}"
    labels = [
        api.post(f"{base}/labels", name=label, color=f"#{chance.randrange(1 << 24):06x}")["id"]
        for label in ["kind/bug", "help wanted", "priority: high"]
    ]
    api.post(f"{base}/milestones", title="v1.0", description=texts.paragraph())
    for path in chance.sample(FILES, 2):
        api.post(f"{base}/contents/{path}", content=encoded_markdown(), message=texts.title())
    branch = f"feature/{texts.slug()}"
    api.post(f"{base}/contents/{texts.slug()}.md", content=encoded_markdown(), new_branch=branch)
    api.post(f"{base}/pulls", base="main", head=branch, title=texts.title(), body=texts.markdown())
    api.post(f"{base}/releases", tag_name="v0.9.1", name=texts.title(), body=texts.markdown())
    api.post(f"{base}/wiki/new", title="Home", content_base64=encoded_markdown())
    for _ in range(20):
        fields = {"title": texts.title(), "body": texts.markdown(), "labels": labels[:2]}
        issue = f"{base}/issues/{api.post(f'{base}/issues', **fields)['number']}"
        api.post(f"{issue}/comments", body=texts.markdown())
        api.post(f"{issue}/reactions", content=chance.choice(["+1", "heart", "eyes"]))
        api.call("PATCH", issue, {"state": chance.choice(["open", "closed"])})
        api.get(f"{base}/issues", q=texts.search(), state="all", labels="kind/bug", limit=20)


def write_markdown(user: User, path: str, title: str | None, button: str) -> None:
    with user.attempt(f"the editor at {path}"):
        user.visit(path)
        if title:
            user.page.locator("input[name=title]:visible").fill(title)
        user.page.locator("textarea[name=content]:visible").fill(texts.markdown())
        user.page.locator("[data-tab-for=markdown-previewer]:visible").click()
        with user.page.expect_navigation():
            user.page.get_by_role("button", name=button, exact=True).click()


def edit_readme(user: User, repository: str) -> None:
    with user.attempt("a file edit"):
        user.visit(f"/{repository}/_edit/main/README.md")
        user.page.click(".monaco-editor, .cm-content")
        user.page.keyboard.insert_text(texts.markdown())
        user.page.fill("[name=commit_summary]", texts.title())
        with user.page.expect_navigation():
            user.page.click("#commit-button")


def use_pages(user: User) -> None:
    user.submit("/user/login", {"user_name": "editor", "password": PASSWORD})
    user.submit("/user/settings", {"description": texts.sentence(), "full_name": "Ed O'Neill"})
    for repository in REPOSITORIES:
        edit_readme(user, repository)
        write_markdown(user, f"/{repository}/wiki?action=_new", texts.title(), "Save Page")
        for number in range(1, 4):
            write_markdown(user, f"/{repository}/issues/new", texts.title(), "Create Issue")
            write_markdown(user, f"/{repository}/issues/{number}", None, "Comment")
    with user.without_scripts():
        for _ in range(20):
            repository = chance.choice(REPOSITORIES)
            places = ["/explore/repos", "/issues", f"/{repository}/issues", f"/{repository}"]
            user.submit(chance.choice(places), {"q": texts.search()})
        user.crawl(["/", "/-/admin", *(f"/{name}" for name in REPOSITORIES)], 400, AVOID)


def record(work: Path, state: Path, traffic: Traffic) -> None:
    programs = install.conda(work, "gitea") / "bin"
    port = free_port()
    settings = state / "app.ini"
    settings.write_text(SETTINGS.format(account=ACCOUNT, host=HOST, port=port))
    shutil.chown(state, ACCOUNT)
    shutil.chown(settings, ACCOUNT)
    environment = {"HOME": str(state), "USER": ACCOUNT, "PATH": f"{programs}:{os.defpath}"}
    as_account: dict[str, Any] = {"user": ACCOUNT, "group": "nogroup", "env": environment}
    gitea: list[str | Path] = [programs / "gitea", "--work-path", state, "--config", settings]
    owner = ["--username=editor", f"--password={PASSWORD}", "--email=editor@example.org", "--admin"]
    install.run(*gitea, "migrate", cwd=state, **as_account)
    install.run(*gitea, "admin", "user", "create", *owner, cwd=state, **as_account)
    with serve([*gitea, "web"], port, state, **as_account) as origin:
        api = Api(f"{origin}/api/v1", traffic)
        api.session.auth = ("editor", PASSWORD)
        for login, first, last in texts.PEOPLE:
            person = {"username": login, "full_name": f"{first} {last}", "password": PASSWORD}
            api.post("/admin/users", email=f"{login}@example.org", **person)
        api.post("/orgs", username="garden-club", description=texts.sentence())
        for repository in REPOSITORIES:
            fill_repository(api, repository)
        with browse(origin, traffic) as user:
            use_pages(user)
