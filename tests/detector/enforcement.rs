//! Where, whom and when a detector blocks.

use crate::support::{ATTACK, ENFORCE, Folder, Server, eventually};

#[test]
fn a_site_is_enforced_part_by_part_and_one_switch_stops_all_blocking() {
    let folder = Folder::new();
    let switch = folder.at("monitor");
    let server = Server::start(&[
        ENFORCE,
        "--mode-for=/=monitor",
        "--mode-for=shop.example/admin=enforce",
        "--monitor-file",
        &switch,
    ]);
    let status =
        |path: &str, hosts: &[&str]| server.ask(&format!("{path}{ATTACK}"), hosts, b"").status;
    let (shop, blog) = ("Host: shop.example", "Host: blog.example");
    assert_eq!(
        [
            status("/admin", &[shop]),
            status("/public", &[shop]),
            status("/admin", &[blog])
        ],
        [403, 200, 200]
    );
    assert_eq!(
        [
            status("/public/%2e%2e/admin", &[shop]),
            status("/admin", &[blog, shop])
        ],
        [403, 403]
    );
    for (content, expected) in [("true\n", 200), ("", 403)] {
        folder.write("monitor", content);
        eventually(|| status("/admin", &[shop]) == expected);
    }
}

#[test]
fn only_the_proxys_own_entry_in_a_named_header_exempts_a_client() {
    let flags = [
        ENFORCE,
        "--exempt=192.0.2.0/24",
        "--address-header=X-Forwarded-For",
    ];
    let (told, untold) = (Server::start(&flags), Server::start(&flags[..2]));
    for (headers, status) in [
        (&["X-Forwarded-For: 192.0.2.7"][..], 200),
        (&["X-Forwarded-For: 10.0.0.1, ::ffff:192.0.2.7"], 200),
        (&["X-Forwarded-For: 192.0.2.7, 10.0.0.1"], 403),
        (
            &["X-Forwarded-For: 192.0.2.7", "X-Forwarded-For: 10.0.0.1"],
            403,
        ),
        (&["X-Real-Ip: 192.0.2.7"], 403),
    ] {
        assert_eq!(told.ask(ATTACK, headers, b"").status, status, "{headers:?}");
        assert_eq!(untold.ask(ATTACK, headers, b"").status, 403);
    }
}
