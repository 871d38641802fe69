"""WordPress: the block editor, comments, the REST API and the admin forms."""

from html import escape
from pathlib import Path

import texts
from browser import User, browse
from texts import PASSWORD, chance
from traffic import Api, Traffic
from wordpress_site import wordpress

# TEXT is filled in for each block.
BLOCKS = [
    "<!-- wp:paragraph -->\n<p>TEXT</p>\n<!-- /wp:paragraph -->",
    '<!-- wp:heading {"level":3} -->\n<h3>TEXT</h3>\n<!-- /wp:heading -->',
    '<!-- wp:code -->\n<pre class="wp-block-code"><code>TEXT</code></pre>\n<!-- /wp:code -->',
    '<p style="text-align: center;"><strong>TEXT</strong> <a href="/about/">More</a></p>',
    '<img class="alignleft" src="/wp-content/uploads/garden.jpg" alt="" width="300" /> TEXT',
]
SETTINGS_PAGES = ["general", "writing", "reading", "discussion", "media"]
SCRIPTED_PAGES = ["index", "upload", "nav-menus", "widgets", "customize", "themes", "edit-comments"]
AVOID = r"logout|action=(trash|delete|activate|spam)|update-core|-install\.php|export|/feed|wp-json"


def set_up(user: User) -> None:
    owner = {"user_name": "editor", "admin_password": PASSWORD, "admin_email": "ed@example.org"}
    user.submit("/wp-admin/install.php?step=1", {"weblog_title": "Ed's garden", **owner}, "#submit")
    with user.without_scripts():
        user.submit("/wp-login.php", {"log": "editor", "pwd": PASSWORD})


def signed_in_api(user: User, traffic: Traffic) -> Api:
    user.visit("/wp-admin/admin-ajax.php?action=rest-nonce")
    cookies = {cookie["name"]: cookie["value"] for cookie in user.page.context.cookies()}
    headers = {
        "X-WP-Nonce": user.page.inner_text("body"),
        "Cookie": "; ".join(f"{name}={value}" for name, value in cookies.items()),
    }
    return Api(f"{user.origin}/wp-json/wp/v2", traffic, headers)


def publish_through_api(api: Api) -> None:
    for login, first, last in texts.PEOPLE:
        person = {"username": login, "first_name": first, "last_name": last, "password": PASSWORD}
        api.post("/users", email=f"{login}@example.org", description=texts.sentence(), **person)
    tags = [api.post("/tags", name=texts.slug())["id"] for _ in range(8)]
    for _ in range(40):
        blocks = chance.sample(BLOCKS, chance.randint(1, 3))
        content = "\n\n".join(b.replace("TEXT", escape(texts.paragraph(), False)) for b in blocks)
        fields = {"title": texts.title(), "content": content, "tags": chance.sample(tags, 2)}
        post = api.post("/posts", status="publish", **fields)["id"]
        api.post("/comments", post=post, content=texts.paragraph())
        api.call("PUT", f"/posts/{post}", {"excerpt": texts.sentence(), "sticky": False})
        collection = chance.choice(["posts", "pages", "comments", "search", "tags", "media"])
        api.get(f"/{collection}", search=texts.search(), per_page=10, _fields="id,title,link")


def write_in_block_editor(user: User, post_type: str) -> None:
    page = user.page
    with user.attempt("the block editor"):
        user.visit(f"/wp-admin/post-new.php?post_type={post_type}", linger_ms=2000)
        # Closes the welcome guide.
        page.keyboard.press("Escape")
        page.locator(".editor-post-title__input").fill(texts.title())
        for _ in range(4):
            page.keyboard.press("Enter")
            page.keyboard.insert_text(texts.paragraph())
            with page.expect_response(lambda response: "/wp/v2/" in response.url):
                page.keyboard.press("Control+s")
            page.wait_for_timeout(1200)
        page.click(".editor-post-publish-panel__toggle")
        page.click(".editor-post-publish-panel .editor-post-publish-button")
        page.wait_for_timeout(1500)


def use_admin_pages(user: User) -> None:
    for post_type in ["post", "page", "post"]:
        write_in_block_editor(user, post_type)
    for name in SCRIPTED_PAGES:
        user.visit(f"/wp-admin/{name}.php", linger_ms=1500)
    with user.without_scripts():
        for name in SETTINGS_PAGES:
            user.submit(f"/wp-admin/options-{name}.php", {}, "#submit")
        user.submit("/wp-admin/profile.php", {"description": texts.paragraph()}, "#submit")
        for _ in range(6):
            category = {"tag-name": texts.title(), "description": texts.sentence()}
            user.submit("/wp-admin/edit-tags.php?taxonomy=category", category, "#submit")
            for name in ["edit", "edit-comments", "users"]:
                user.submit(f"/wp-admin/{name}.php", {"s": texts.search()})
        user.crawl(["/wp-admin/"], 120, AVOID)


def read_as_visitor(user: User) -> None:
    user.page.context.clear_cookies()
    user.visit("/")
    with user.without_scripts():
        for login, first, last in texts.PEOPLE * 2:
            author = {"author": f"{first} {last}", "email": f"{login}@example.com"}
            user.submit("/?p=1", {"comment": texts.paragraph(), **author}, "#submit")
            user.submit("/?s=garden", {"s": texts.search()})
        user.crawl(["/"], 40, AVOID)


def record(work: Path, state: Path, traffic: Traffic) -> None:
    with wordpress(state) as origin, browse(origin, traffic) as user:
        set_up(user)
        publish_through_api(signed_in_api(user, traffic))
        use_admin_pages(user)
        read_as_visitor(user)
