//! Harmless changes to the request that hosts a graft.

use rand::prelude::*;

use crate::dataset::synthetic::{Random, cookie, expand, header};
use crate::request::{Location, Request, Slot};

/// The value of a new place until something is planted there.
/// No routine header has this form, so it is a slot under any name.
pub const BLANK: &str = "~blank~";

/// The request as another client might have sent it, perhaps for another page.
pub fn another_visit(mut request: Request, random: &mut Random) -> Request {
    // Access logs hold no cookies, bodies or other headers, but live requests do.
    while random.random_ratio(1, 3) {
        request = with_ordinary_extra(request, random);
    }
    // Short values full of marks are the hardest to tell from attacks, and cheap to learn from.
    if random.random() {
        request = with_ordinary(
            request,
            Location::Query,
            "««look-alike»¦«look-alike»¦«password»»",
            random,
        );
    }
    // The next day brings new clients. The old ones, once more, would only cost training time.
    for (name, template) in [("User-Agent", "«user-agent»"), ("Referer", "«link»")] {
        request = match random.random_range(0..20) {
            0..6 => with_new_header(request, name, &expand(template, random)),
            6..17 => without_header(request, name),
            _ => request,
        };
    }
    // A site gains pages, and a new path must not be what looks like an attack.
    if random.random_ratio(2, 5) {
        let end = request.url.find('?').unwrap_or(request.url.len());
        request.url.replace_range(..end, &expand("«page»", random));
    }
    request
}

fn with_ordinary_extra(request: Request, random: &mut Random) -> Request {
    match random.random_range(0..5) {
        0 | 1 => {
            let (name, value) = header(random);
            with_new_header(request, &name, &value)
        }
        2 | 3 => with_ordinary(request, Location::Cookie, "«cookie-value»", random),
        _ => with_ordinary(request, Location::Body, "«harmless»", random),
    }
}

fn with_ordinary(
    request: Request,
    location: Location,
    template: &str,
    random: &mut Random,
) -> Request {
    let request = with_blank(request, location, random);
    match blank_of(&request) {
        Some(blank) => request.with_value(&blank, &expand(template, random)),
        None => request,
    }
}

pub fn blank_of(request: &Request) -> Option<Slot> {
    request.slots().into_iter().find(|slot| slot.value == BLANK)
}

fn without_header(mut request: Request, name: &str) -> Request {
    request
        .headers
        .retain(|(old, _)| !old.eq_ignore_ascii_case(name));
    request
}

fn with_new_header(request: Request, name: &str, value: &str) -> Request {
    without_header(request, name).with_header(name, value)
}

/// The request with a new place that holds [`BLANK`], if its body can take one.
pub fn with_blank(mut request: Request, location: Location, random: &mut Random) -> Request {
    let name = expand("«new-name»", random);
    match location {
        Location::Path => {
            let end = request.url.find('?').unwrap_or(request.url.len());
            let slash = if request.url[..end].ends_with('/') {
                ""
            } else {
                "/"
            };
            request.url.insert_str(end, &format!("{slash}{BLANK}"));
            request
        }
        Location::Query => {
            let separator = if request.url.contains('?') { '&' } else { '?' };
            request.url = format!("{}{separator}{name}={BLANK}", request.url);
            request
        }
        Location::Header => {
            let header = expand("««header»¦«header»¦«routine-header»»", random);
            with_new_header(request, header.split(':').next().unwrap_or_default(), BLANK)
        }
        Location::Cookie => {
            let old = request
                .header("cookie")
                .map_or_default(|old| format!("{old}; "));
            with_new_header(request, "Cookie", &(old + &cookie(BLANK, random)))
        }
        Location::Body => with_blank_in_body(request, &name, random),
    }
}

fn with_blank_in_body(mut request: Request, name: &str, random: &mut Random) -> Request {
    let body = request.body.trim();
    if let Some(fields) = body.strip_prefix('{').filter(|fields| fields.contains(':')) {
        let body = format!(r#"{{"{name}":"{BLANK}",{fields}"#);
        return request.with_body(body);
    }
    if !body.is_empty() {
        let is_form = request
            .slots()
            .last()
            .is_some_and(|slot| !slot.name.is_empty());
        let body = format!("{body}&{name}={BLANK}");
        return if is_form && !body.starts_with(['[', '<', '-']) {
            request.with_body(body)
        } else {
            request
        };
    }
    let (content_type, template) = match random.random_range(0..10) {
        0..=4 => (
            "application/x-www-form-urlencoded",
            format!("«¦«query»&»{name}={BLANK}"),
        ),
        5..=6 => (
            "application/json",
            format!(r#"{{"{name}":"{BLANK}"«¦,"«noun»":«json-leaf»»}}"#),
        ),
        7..=8 => (
            "application/json",
            format!(r#"{{"«noun»":«{{"{name}":"{BLANK}"}}¦[{{"{name}":"{BLANK}"}}]»}}"#),
        ),
        _ => ("text/plain", BLANK.to_owned()),
    };
    if matches!(request.method.as_str(), "GET" | "HEAD") {
        request.method = expand("«POST¦POST¦POST¦POST¦PUT¦PATCH¦DELETE»", random);
    }
    with_new_header(request, "Content-Type", content_type).with_body(expand(&template, random))
}
