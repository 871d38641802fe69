//! Exclusions: the requests and parameters that an admin has cleared.

use std::borrow::Cow;

use rayon::prelude::*;

use super::place::{covers_host, covers_path, matches};
use super::{Detector, Verdict};
use crate::request::{Location, Parsed, Request, percent};
use crate::settings::{Exclusion, Policy};

const EXCLUDED: &str = "the path is excluded by the policy";
/// With one of these, an application may take the request for one of another method.
const METHOD_OVERRIDES: [&str; 3] = [
    "x-http-method-override",
    "x-http-method",
    "x-method-override",
];

/// The parameters of one request that are not judged.
pub struct Excluded<'a>(Vec<&'a str>);

impl Policy {
    /// What is to be judged of a request, unless it is excluded as a whole.
    pub fn parse(&self, request: &Request) -> Option<Parsed> {
        let excluded = self.excluded(request, request.host())?;
        Some(request.parse_without(&self.limits, &|at, name| excluded.has(at, name)))
    }

    /// Nothing if the whole request is excluded. `host` is nothing where it is in doubt.
    pub fn excluded(&self, request: &Request, host: Option<&str>) -> Option<Excluded<'_>> {
        let covering = self.exclusions.iter().filter(|exclusion| {
            covers_path(&exclusion.path, request.path())
                && exclusion.covers_method(request)
                && covers_host(exclusion.host.as_deref(), host)
        });
        let parameters = covering.map(|exclusion| exclusion.parameter.as_deref());
        parameters.collect::<Option<_>>().map(Excluded)
    }
}

impl Exclusion {
    fn covers_method(&self, request: &Request) -> bool {
        let is_overridden = || {
            METHOD_OVERRIDES
                .iter()
                .any(|name| request.header(name).is_some())
                || request.query().any(|(name, _)| percent(name) == "_method")
        };
        self.methods.is_empty() || (self.methods.contains(&request.method) && !is_overridden())
    }
}

impl Excluded<'_> {
    pub fn has(&self, location: Location, name: &str) -> bool {
        self.0.iter().any(|written| {
            let pattern = match (written.split_once(':'), location) {
                (Some(("header", header)), Location::Header) => {
                    Cow::Owned(header.to_ascii_lowercase())
                }
                (Some(("cookie", cookie)), Location::Cookie) => cookie.into(),
                (Some(("header" | "cookie", _)), _) => return false,
                (_, Location::Query | Location::Body) => Cow::Borrowed(*written),
                _ => return false,
            };
            // The client chooses what a star stands for, and a name can be an attack too.
            let is_plain =
                |c: char| c.is_alphanumeric() || "_-.[]@".contains(c) || pattern.contains(c);
            !name.is_empty() && matches(&pattern, name) && name.chars().all(is_plain)
        })
    }
}

/// Which of some requests a policy left to be judged.
pub struct Selection(Vec<bool>);

impl Selection {
    pub fn of(requests: &[Request], policy: &Policy) -> (Self, Vec<Parsed>) {
        let parsed: Vec<_> = requests
            .par_iter()
            .with_min_len(super::WORTH_A_THREAD)
            .map(|request| policy.parse(request))
            .collect();
        (
            Self(parsed.iter().map(Option::is_some).collect()),
            parsed.into_iter().flatten().collect(),
        )
    }

    /// A verdict for each request, given those of the judged ones.
    pub fn complete(self, judged: Vec<Verdict>, detector: &Detector) -> Vec<Verdict> {
        let mut judged = judged.into_iter();
        let excluded = || Verdict {
            malicious: false,
            score: 0.0,
            model: detector.digest().into(),
            parameters: Vec::new(),
            reason: Some(EXCLUDED.into()),
            skipped: Vec::new(),
            guilty_part: 0,
        };
        let verdict = |is_judged| {
            if is_judged {
                judged.next()
            } else {
                Some(excluded())
            }
        };
        self.0.into_iter().filter_map(verdict).collect()
    }
}

impl Verdict {
    pub fn is_excluded(&self) -> bool {
        self.reason.as_deref() == Some(EXCLUDED)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn excluding(exclusions: &[&str]) -> Policy {
        let exclusions = exclusions
            .iter()
            .map(|text| text.parse().unwrap())
            .collect();
        Policy {
            exclusions,
            ..Policy::default()
        }
    }

    #[test]
    fn a_path_exclusion_cannot_be_stretched() {
        let is_excluded = |url| {
            excluding(&["/edit/"])
                .parse(&Request::new("GET", url))
                .is_none()
        };
        for url in ["/edit", "/edit/a%20b/c.txt?x=../y", "http://shop/edit/"] {
            assert!(is_excluded(url), "{url}");
        }
        for url in [
            "/editor",
            "/Edit",
            "/%65dit",
            "//edit",
            "/a/../edit",
            "/a?/edit",
            "/edit/../a",
            "/edit/%2e%2e/a",
            "/edit/.%252e/a",
            "/edit/..;/a",
            "/edit/%c0%ae%c0%ae/a",
            "/edit/．．/a",
            "/edit/a\\b",
            "/edit/a%00",
            "/edit/.%09./a",
            "/edit/%u002e%u002e/a",
            "/edit/‥/a",
        ] {
            assert!(!is_excluded(url), "{url}");
        }
    }

    #[test]
    fn a_star_stands_for_part_of_one_plain_segment() {
        let policy = excluding(&["/teams/*/wiki", "/files/*.json", "/café"]);
        let is_excluded = |url| policy.parse(&Request::new("GET", url)).is_none();
        for url in [
            "/teams/7/wiki",
            "/teams/a%20b/wiki/1",
            "/files/a.json",
            "/caf%C3%A9",
        ] {
            assert!(is_excluded(url), "{url}");
        }
        for url in [
            "/teams/wiki",
            "/teams//wiki",
            "/teams/./wiki",
            "/teams/../wiki",
            "/teams/%2e%2e/wiki",
            "/teams/a%2fb/wiki",
            "/teams/a/b/wiki",
            "/teams/a;/wiki",
            "/teams/7/wiki/../../x",
            "/files/a.php;.json",
            "/files/a.jsonp",
        ] {
            assert!(!is_excluded(url), "{url}");
        }
        let everything = excluding(&["/*"]);
        assert!(
            ["/", "/a/b"]
                .iter()
                .all(|url| everything.parse(&Request::new("GET", *url)).is_none())
        );
    }

    #[test]
    fn a_host_or_method_that_is_in_doubt_is_not_excluded() {
        let policy = excluding(&["POST,PUT *.shop.example/wiki"]);
        let on = |method, url, host| Request::new(method, url).with_header("Host", host);
        let post = || on("POST", "/wiki", "a.shop.example");
        for request in [
            post(),
            on("PUT", "/wiki", "A.Shop.example:8443"),
            Request::new("PUT", "http://a.shop.example/wiki"),
        ] {
            assert!(policy.parse(&request).is_none(), "{request:?}");
        }
        for request in [
            on("GET", "/wiki", "a.shop.example"),
            on("POST", "/wiki", "shop.example"),
            on("POST", "/wiki", "a.shop.example.net"),
            on("POST", "/wiki", "bank.example,a.shop.example"),
            on("POST", "http://bank.example/wiki", "a.shop.example"),
            on("POST", "/wiki?%5Fmethod=DELETE", "a.shop.example"),
            Request::new("POST", "/wiki").with_header("X-Forwarded-Host", "a.shop.example"),
            post().with_header("Host", "bank.example"),
            post().with_header("X-HTTP-Method-Override", "DELETE"),
            post().with_header("X-Method-Override", "DELETE"),
        ] {
            assert!(policy.parse(&request).is_some(), "{request:?}");
        }
    }

    #[test]
    fn a_star_in_a_name_clears_only_plain_names() {
        let policy = excluding(&["/?rows.*.html", "/?cookie:_ga*", "/?header:X-Note-*"]);
        let request = Request::new("POST", "/")
            .with_header("Cookie", "_ga=1; _ga_A=2; _gid=3; _ga'--=4")
            .with_header("X-Note-A", "5")
            .with_body(r#"{"rows": {"a": {"html": 6, "id": 7}, "<b>": {"html": 8}}}"#);
        let parameters = policy.parse(&request).unwrap().parameters;
        let judged: String = parameters.into_iter().map(|found| found.value).collect();
        assert_eq!(judged, "3478");
    }

    #[test]
    fn a_parameter_exclusion_clears_one_name_in_one_place() {
        let policy = excluding(&["/post?text", "/post?a.b", "/?header:Referer"]);
        let judged = |path: &str| {
            let request = Request::new(
                "POST",
                format!("{path}?text=1&te%78t=2&te%2578t=3&text.x=4"),
            )
            .with_header("Referer", "5")
            .with_header("Text", "6")
            .with_header("Cookie", "text=7")
            .with_body(r#"{"a": {"b": 8, "c": 9}}"#);
            let parameters = policy.parse(&request).unwrap().parameters;
            parameters
                .into_iter()
                .map(|parameter| parameter.value)
                .collect::<String>()
        };
        assert_eq!(judged("/post"), "34679");
        assert_eq!(judged("/post/../other"), "12346789");
    }

    #[test]
    fn a_name_may_hold_the_signs_of_its_pattern_and_is_never_empty() {
        let policy = excluding(&["/?$filter", "/all?*"]);
        let excluded = |url| policy.excluded(&Request::new("GET", url), None).unwrap();
        assert!(excluded("/").has(Location::Query, "$filter"));
        assert!(!excluded("/all").has(Location::Body, ""));
    }
}
