//! Which requests a detector in Enforce mode may block.

use std::net::IpAddr;

use super::place::{covers_host, covers_path, may_cover_host, may_cover_path};
use crate::settings::{Mode, ModeRule, Policy, ProxySettings};

impl Policy {
    /// The mode of the most specific rule. One for Monitor must surely apply, and one for Enforce
    /// need only possibly apply. `host` is nothing where it is in doubt.
    pub fn mode_for(&self, path: &str, host: Option<&str>) -> Mode {
        let applies = |rule: &&ModeRule| match rule.mode {
            Mode::Monitor => {
                covers_path(&rule.path, path) && covers_host(rule.host.as_deref(), host)
            }
            Mode::Enforce => {
                may_cover_path(&rule.path, path) && may_cover_host(rule.host.as_deref(), host)
            }
        };
        let specificity = |rule: &&ModeRule| {
            let segments = rule.path.split('/').filter(|segment| !segment.is_empty());
            let host = rule.host.as_ref().map(|host| !host.contains('*'));
            (
                segments.count(),
                host,
                !rule.path.contains('*'),
                rule.mode == Mode::Enforce,
            )
        };
        let deciding = self.modes.iter().filter(applies).max_by_key(specificity);
        deciding.map_or(Mode::Enforce, |rule| rule.mode)
    }

    pub fn exempts(&self, client: Option<IpAddr>) -> bool {
        let mut networks = self.exempt_addresses.iter();
        client.is_some_and(|client| {
            networks.any(|network| network.0.contains(&client.to_canonical()))
        })
    }
}

impl ProxySettings {
    /// Whether a proxy may keep the body of a request for this path to itself.
    pub fn allows_no_body(&self, path: &str) -> bool {
        self.allow_bodyless
            || self
                .streamed_paths
                .iter()
                .any(|prefix| covers_path(prefix, path))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn policy(rules: &[&str]) -> Policy {
        Policy {
            modes: rules.iter().map(|rule| rule.parse().unwrap()).collect(),
            ..Policy::default()
        }
    }

    #[test]
    fn the_longest_path_decides_and_no_spelling_leaves_an_enforced_one() {
        let policy = policy(&[
            "/=monitor",
            "/admin=enforce",
            "/admin/help=monitor",
            "/t/*/x=enforce",
        ]);
        for path in [
            "/",
            "/blog/1",
            "/administer",
            "/admin/help/2",
            "/t/1",
            "/t/1/y",
            "/caf%C3%A9",
        ] {
            assert_eq!(policy.mode_for(path, None), Mode::Monitor, "{path}");
        }
        for path in [
            "/admin",
            "/admin/users",
            "/ADMIN",
            "//admin",
            "/./admin",
            "/%61dmin",
            "/%2561dmin",
            "/admin.json",
            "/admin./a",
            "/admin;a=1/b",
            "/blog/../admin",
            "/blog/%2e%2e/admin",
            "/blog\\..\\admin",
            "/admin%2Fusers",
            "/admin/help.php",
            "/admin/help/../users",
            "/admin/help/..;/users",
            "/ａdmin",
            "/t/7/x",
        ] {
            assert_eq!(policy.mode_for(path, None), Mode::Enforce, "{path}");
        }
    }

    #[test]
    fn a_host_in_doubt_is_enforced() {
        let lenient = policy(&["blog.example/=monitor"]);
        assert_eq!(
            lenient.mode_for("/", Some("BLOG.example:80")),
            Mode::Monitor
        );
        let strict = policy(&["/=monitor", "shop.example:443/=enforce"]);
        assert_eq!(strict.mode_for("/", Some("blog.example")), Mode::Monitor);
        for host in [
            None,
            Some(""),
            Some("Shop.example."),
            Some("shop.example:1"),
            Some("blog.example@shop.example"),
        ] {
            for policy in [&lenient, &strict] {
                assert_eq!(policy.mode_for("/", host), Mode::Enforce, "{host:?}");
            }
        }
    }

    #[test]
    fn of_equally_long_paths_the_narrower_rule_decides_and_then_enforce() {
        for (rules, mode) in [
            (["/a=enforce", "*.example/a=monitor"], Mode::Monitor),
            (
                ["*.example/a=enforce", "shop.example/a=monitor"],
                Mode::Monitor,
            ),
            (["/*=enforce", "/a=monitor"], Mode::Monitor),
            (["/a*=enforce", "/*a=monitor"], Mode::Enforce),
        ] {
            let decided = policy(&rules).mode_for("/a", Some("shop.example"));
            assert_eq!(decided, mode, "{rules:?}");
        }
    }

    #[test]
    fn a_rule_with_a_port_is_for_that_port_alone() {
        let policy = policy(&["shop.example:8080/=monitor"]);
        assert_eq!(
            policy.mode_for("/", Some("shop.example:8080")),
            Mode::Monitor
        );
        assert_eq!(
            policy.mode_for("/", Some("shop.example:443")),
            Mode::Enforce
        );
    }

    #[test]
    fn an_exempt_address_is_known_in_its_ipv6_form_too() {
        let policy = Policy {
            exempt_addresses: vec!["192.0.2.0/24".parse().unwrap()],
            ..Policy::default()
        };
        let exempts = |client: &str| policy.exempts(client.parse().ok());
        assert!(exempts("192.0.2.7") && exempts("::ffff:192.0.2.7"));
        assert!(!exempts("192.0.3.7") && !exempts("unknown"));
    }

    #[test]
    fn a_streamed_path_cannot_be_stretched() {
        let proxy = ProxySettings {
            streamed_paths: vec!["/upload".into()],
            ..ProxySettings::default()
        };
        assert!(proxy.allows_no_body("/upload/a"));
        assert!(!proxy.allows_no_body("/uploads") && !proxy.allows_no_body("/upload/../login"));
    }
}
