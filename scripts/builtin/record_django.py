"""Django's admin site: forms, filters and search."""

import os
import sys
from pathlib import Path

import install
import texts
from browser import User, browse
from server import HOST, free_port, serve
from texts import PASSWORD, chance
from traffic import Traffic

SAVE = "[name=_save]"
# "View on site" redirects to another host.
AVOID = "logout|/admin/r/"
LISTS = ["auth/user", "auth/group", "flatpages/flatpage", "redirects/redirect", "sites/site"]


def add_people(user: User) -> None:
    for number, (login, first, last) in enumerate(texts.PEOPLE, start=2):
        account = {"username": login, "password1": PASSWORD, "password2": PASSWORD}
        user.submit("/admin/auth/user/add/", account, SAVE)
        details = {"first_name": first, "last_name": last, "email": f"{login}+web@example.org"}
        user.submit(f"/admin/auth/user/{number}/change/", details, "[name=_continue]")
        user.submit("/admin/auth/group/add/", {"name": f"{last}'s team"}, SAVE)


def add_page(user: User) -> None:
    path = f"/{texts.slug()}/"
    with user.attempt("a flat page"):
        user.visit("/admin/flatpages/flatpage/add/")
        user.page.fill("#id_url", path)
        user.page.fill("#id_title", texts.title())
        user.page.fill("#id_content", f"<h2>{texts.title()}</h2>\n<p>{texts.paragraph()}</p>")
        user.page.select_option("#id_sites", index=0)
        user.page.click(SAVE)
    with user.attempt("a redirect"):
        user.visit("/admin/redirects/redirect/add/")
        user.page.select_option("#id_site", index=1)
        user.page.fill("#id_old_path", f"/archive/{texts.slug()}.html")
        user.page.fill("#id_new_path", path)
        user.page.click(SAVE)


def record(work: Path, state: Path, traffic: Traffic) -> None:
    environment = os.environ | {
        "PYTHONPATH": str(Path(__file__).parent),
        "DJANGO_SETTINGS_MODULE": "django_site",
        "DJANGO_SUPERUSER_PASSWORD": PASSWORD,
    }
    django = [sys.executable, "-B", "-m", "django"]
    owner = ["--noinput", "--username=editor", "--email=editor@example.org"]
    install.run(*django, "migrate", cwd=state, env=environment)
    install.run(*django, "createsuperuser", *owner, cwd=state, env=environment)
    port = free_port()
    with (
        serve(
            [*django, "runserver", "--noreload", f"{HOST}:{port}"], port, state, env=environment
        ) as origin,
        browse(origin, traffic) as user,
    ):
        user.submit("/admin/", {"username": "editor", "password": PASSWORD})
        user.crawl([f"/admin/{name}/add/" for name in LISTS], 8, AVOID)
        with user.without_scripts():
            add_people(user)
            for _ in range(12):
                add_page(user)
            for _ in range(25):
                user.submit(f"/admin/{chance.choice(LISTS)}/", {"q": texts.search()})
            user.crawl(["/admin/", "/admin/auth/user/?q=example.org"], 160, AVOID)
