"""Serves Debian's WordPress with a database of its own, cut off from other hosts."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import install
from server import HOST, free_port, serve

PACKAGES = [
    "mariadb-server",
    "php-cli",
    "php-mbstring",
    "php-mysql",
    "php-xml",
    "wordpress",
    "wordpress-theme-twentytwentyone",
    "wordpress-theme-twentytwentythree",
]
SETTINGS = """<?php
define('DB_NAME', 'wordpress');
define('DB_USER', 'root');
define('DB_PASSWORD', '');
define('DB_HOST', 'localhost:{socket}');
define('DB_CHARSET', 'utf8mb4');
define('WP_DEFAULT_THEME', 'twentytwentyone');
define('WP_HTTP_BLOCK_EXTERNAL', true);
define('AUTOMATIC_UPDATER_DISABLED', true);
define('DISABLE_WP_CRON', true);
define('DISALLOW_FILE_MODS', true);
$table_prefix = 'wp_';
require_once ABSPATH . 'wp-settings.php';
"""
PLUGIN = """<?php
add_filter('pre_http_request', fn() => new WP_Error('offline', 'Offline'));
add_filter('pre_wp_mail', '__return_true');
add_filter('pre_option_show_avatars', '__return_zero');
add_filter('pre_option_permalink_structure', fn() => '/%year%/%monthnum%/%postname%/');
// Comments come faster than a person types them.
add_filter('wp_is_comment_flood', '__return_false', 99);
"""


@contextmanager
def wordpress(state: Path) -> Iterator[str]:
    """Yields the origin of a site that waits at its installation form."""
    install.debian(*PACKAGES)
    site, data, socket = state / "site", state / "database", state / "database.sock"
    # Debian's links to shared libraries are relative, so they are followed while copying.
    install.run("cp", "--recursive", "--dereference", "/usr/share/wordpress", site)
    shutil.rmtree(site / "wp-content/plugins/akismet", ignore_errors=True)
    (site / "wp-config.php").write_text(SETTINGS.format(socket=socket))
    (site / "wp-content/mu-plugins").mkdir()
    (site / "wp-content/mu-plugins/recording.php").write_text(PLUGIN)
    storage = ["--no-defaults", f"--datadir={data}", "--user=root"]
    install.run("mariadb-install-db", *storage)
    database_port = free_port()
    addresses = [f"--socket={socket}", f"--bind-address={HOST}", f"--port={database_port}"]
    with serve(["/usr/sbin/mariadbd", *storage, *addresses], database_port, state):
        install.run("mariadb", f"--socket={socket}", "--execute=CREATE DATABASE wordpress")
        port = free_port()
        with serve(["php", "-S", f"{HOST}:{port}", "-t", site], port, state) as origin:
            yield origin
