//! The sample traffic: a made-up shop's visitors, and attacks on it.

use rand::prelude::*;

use super::{ATTACK_CLASSES, Random, attack, expand};
use crate::dataset::{Label, Record};
use crate::request::{Location, Request};

const ROWS: usize = 4000;
const FORM: &str = "application/x-www-form-urlencoded";
/// Not `harmless`, whose typed messages take far more rows than these to tell from attacks.
const FREE_TEXT: &str = "«plain»¦«phrase»¦«prose»¦«look-alike»¦«foreign»¦«structured»¦«document»";

/// Templates of method, URL and body. Each `*` then becomes a value of the next kind listed.
const PAGES: &[(&str, &str, &str, &[&str])] = &[
    ("GET", "«/¦/about¦/cart¦/help/«word»¦/blog/«slug»»", "", &[]),
    (
        "GET",
        "/static/«word»«.css¦.js¦.png¦.jpg¦.svg»«¦?v=«hex:8»»",
        "",
        &[],
    ),
    ("GET", "/products/«slug»«¦?color=«word»»", "", &[]),
    ("GET", "«web-path»«¦?«query»»", "", &[]),
    ("GET", "«some:/«word»»/*", "", &["segment"]),
    ("GET", "/item?id=«int»«¦&ref=«word»»", "", &[]),
    (
        "GET",
        "/search?q=*«¦&page=«small»¦&sort=«word»»",
        "",
        &["phrase"],
    ),
    ("GET", "/search?q=*", "", &[FREE_TEXT]),
    ("GET", "/download?file=*", "", &["file-name"]),
    ("GET", "/login?next=*", "", &["web-path"]),
    (
        "GET",
        "/api/orders/«int»?from=«date»&limit=«small»",
        "",
        &[],
    ),
    (
        "POST",
        "/login",
        "user=*&password=*",
        &["user-name", "password"],
    ),
    ("POST", "/cart/add", "id=«int»&quantity=«small»", &[]),
    (
        "POST",
        "/register",
        "name=*&email=*&address=*",
        &["person", "email", "address"],
    ),
    ("POST", "/contact", "email=*&message=*", &["email", "prose"]),
    (
        "POST",
        "/api/reviews",
        r#"{"item": «int», "text": "*"}"#,
        &[FREE_TEXT],
    ),
    (
        "PUT",
        "/api/profile",
        r#"{"user": {"name": "*", "site": "*"}}"#,
        &["person", "link"],
    ),
];

/// The same few thousand labelled requests on every call; two in five are attacks.
pub fn sample() -> Vec<Record> {
    let mut random = Random::seed_from_u64(0);
    let record = |_| {
        let request = visit(&mut random);
        if random.random_ratio(2, 5) {
            attacked(&request, &mut random)
        } else {
            Record::labelled(request, Label::Benign)
        }
    };
    (0..ROWS).map(record).collect()
}

fn visit(random: &mut Random) -> Request {
    let &(method, url, body, kinds) = PAGES.choose(random).expect("the shop has pages");
    let mut request = Request::new(method, expand(url, random))
        .with_body(expand(body, random))
        .with_header("Host", "shop.example");
    for kind in kinds {
        let slots = request.slots();
        let blank = slots
            .iter()
            .find(|slot| slot.value == "*")
            .expect("a blank for each kind");
        request = request.with_value(blank, &expand(&format!("«{kind}»"), random));
    }
    if !body.is_empty() {
        let kind = if body.starts_with('{') {
            "application/json"
        } else {
            FORM
        };
        request = request.with_header("Content-Type", kind);
    }
    for (name, template, share) in [
        ("User-Agent", "«user-agent»", 0.8),
        ("Referer", "https://shop.example«web-path»", 0.3),
        ("Cookie", "session=«hex:16»«¦; theme=«dark¦light»»", 0.4),
    ] {
        if random.random_bool(share) {
            request = request.with_header(name, expand(template, random));
        }
    }
    request
}

fn attacked(request: &Request, random: &mut Random) -> Record {
    // The first three classes are by far the commonest in real traffic.
    let classes = if random.random() {
        &ATTACK_CLASSES[..3]
    } else {
        &ATTACK_CLASSES
    };
    let class = classes.choose(random).expect("there are classes");
    let value = attack(class, random);
    let slots = request.slots();
    let chosen = slots.choose_weighted(random, |slot| match slot.location {
        Location::Query | Location::Body => 8,
        _ => 1,
    });
    let (request, attack_field) = match chosen {
        Ok(slot) if slot.location != Location::Path => {
            (request.with_value(slot, &value), &*slot.name)
        }
        Ok(slot) => (request.with_value(slot, &value), Record::ATTACK_IN_PATH),
        Err(_) => return attacked(&visit(random), random),
    };
    Record {
        attack: Some((*class).to_owned()),
        attack_field: Some(attack_field.to_owned()),
        ..Record::labelled(request, Label::Malicious)
    }
}
