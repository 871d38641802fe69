use std::collections::BTreeSet;

use rand::SeedableRng;

use super::shares::{Fit, SHARES};
use super::*;
use crate::dataset::synthetic::Random;
use crate::dataset::{Counts, Label, Split, split};
use crate::profile::SyntaxFields;
use crate::request::{Location, Request};
use crate::settings::SplitSettings;

fn record(url: &str, label: Label) -> Record {
    Record::labelled(
        Request::new("GET", url).with_header("User-Agent", "browser"),
        label,
    )
}

/// Benign requests as an access log holds them, and these attacks, all split.
fn log_with(attacks: &[&str]) -> Vec<Record> {
    let page = |page| {
        record(
            &format!("/blog/post?page={page}&tag=t-{page}"),
            Label::Benign,
        )
    };
    let mut records: Vec<_> = (0..60).map(page).collect();
    split(&mut records, &SplitSettings::default());
    records.extend(attacks.iter().map(|url| Record {
        split: Some(Split::Train),
        ..record(url, Label::Malicious)
    }));
    records
}

#[test]
fn the_requests_of_a_pair_differ_only_at_the_culprit_and_show_every_class_in_every_place() {
    let grafts = graft(&log_with(&[]), Some(Payloads::GENERATED), Some(1000), 0);
    let (mut places, mut classes) = (BTreeSet::new(), BTreeSet::new());
    for [attacked, twin] in grafts.as_chunks().0 {
        assert!(attacked.is_malicious() && !twin.is_malicious());
        assert_eq!(
            (&attacked.origin, attacked.split),
            (&twin.origin, twin.split)
        );
        let (class, attack_field) = (
            attacked.attack.as_deref().unwrap(),
            attacked.attack_field.as_deref().unwrap(),
        );
        classes.insert(class);
        let fits_only_paths = SHARES
            .rules
            .iter()
            .any(|rule| rule.1 == class && rule.2 == Fit::Path);
        assert!(!fits_only_paths || attack_field == Record::ATTACK_IN_PATH);

        let (attacked, twin) = (attacked.request.parse(), twin.request.parse());
        assert_eq!(
            attacked.url != twin.url,
            attack_field == Record::ATTACK_IN_PATH
        );
        let changed = attacked
            .parameters
            .iter()
            .find(|p| !twin.parameters.contains(p));
        places.insert(changed.map_or(Location::Path, |parameter| parameter.location));
    }
    assert_eq!(places.len(), 5);
    assert_eq!(classes, SHARES.rules.iter().map(|rule| rule.1).collect());
}

#[test]
fn a_field_is_planted_in_without_the_request_around_it() {
    let mut site = Site::default();
    for record in log_with(&[]) {
        site.add(
            &record.request,
            &record.request.parse(),
            &SyntaxFields::default(),
        );
    }
    let planter = Planter::new(site, Payloads::GENERATED);
    let attacks = (0..300).filter_map(|seed| planter.attack(&mut Random::seed_from_u64(seed)));
    let names = attacks.map(|attack| {
        attack
            .parsed
            .parameters
            .into_iter()
            .map(|p| p.name)
            .collect()
    });
    let names: Vec<BTreeSet<String>> = names.collect();
    let with = |name| names.iter().filter(move |names| names.contains(name));
    assert!(with("tag").count() > 5 && with("tag").all(|names| !names.contains("page")));
}

#[test]
fn with_few_attacks_held_back_requests_get_donors_that_training_never_sees() {
    let attack = |number| record(&format!("/?q=%27%3B--x{number}x"), Label::Malicious);
    let mut donated: Vec<_> = (0..30).map(attack).collect();
    donated.push(record("/?q=tea", Label::Benign));
    let mut records = log_with(&["/?a=%3Cscript%3E"; 5]);
    let payloads = Payloads::new(false, &donated, &[]).unwrap();
    let grafts = graft(&records, Some(payloads), Some(300), 0);

    let donors_in = |part| -> BTreeSet<_> {
        let planted = grafts
            .iter()
            .filter(|graft| graft.split == Some(part) && graft.is_malicious());
        let texts = format!("{:?}", planted.collect::<Vec<_>>());
        (0..30)
            .filter(|number| texts.contains(&format!("--x{number}x")))
            .collect()
    };
    assert_eq!(donors_in(Split::Train).len(), 27);
    for part in [Split::Validation, Split::Test] {
        assert!(
            !donors_in(part).is_empty() && donors_in(part).is_disjoint(&donors_in(Split::Train))
        );
    }

    records.extend(grafts);
    let before = Counts::of(&records);
    split(&mut records, &SplitSettings::without_test(9));
    assert_eq!(Counts::of(&records), before);
}

#[test]
fn own_attacks_give_a_value_or_a_stray_character() {
    let planted = |attack: &str| -> Vec<String> {
        let grafts = graft(&log_with(&[attack]), None, Some(40), 0);
        let guilty = grafts
            .iter()
            .filter(|graft| graft.is_malicious())
            .map(|graft| {
                let mut parameters = graft.request.parse().parameters.into_iter();
                parameters
                    .find(|p| Some(&p.name) == graft.attack_field.as_ref())
                    .unwrap()
                    .value
            });
        let guilty: Vec<_> = guilty.collect();
        assert!(guilty.len() > 30 && grafts.len() == 2 * guilty.len());
        guilty
    };
    let values = planted("/blog/post?page=701&tag=%27%3B--+(x)");
    assert!(values.iter().all(|value| value.ends_with("';-- (x)")));
    let strays = planted("/blog/post?page=702&tag=t%7Ct");
    assert!(
        strays
            .iter()
            .all(|value| value.contains('|') && !value.contains("t|t"))
    );
}

#[test]
fn only_the_field_with_a_new_shape_is_blamed() {
    let log = log_with(&[]);
    let normal = profile_of(&Vec::from_iter(&log));
    for (query, blamed) in [
        ("page=777&tag=t-61", &[1][..]),
        ("page=61&tag=t'-61", &[2]),
        ("page=61&tag=t-61", &[]),
    ] {
        let attack = record(&format!("/blog/post?{query}"), Label::Malicious);
        assert_eq!(
            attack_parts(&attack, &attack.request.parse(), &normal),
            blamed,
            "{query}"
        );
    }
}

#[test]
fn the_output_depends_on_the_seed_but_not_on_row_order() {
    let mut records = log_with(&[]);
    let run = |records: &[Record], seed| graft(records, Some(Payloads::GENERATED), Some(30), seed);
    let first = run(&records, 1);
    records.reverse();
    assert!(run(&records, 1) == first && run(&records, 2) != first);
}

#[test]
fn donors_without_attacks_are_refused() {
    let error = Payloads::new(false, &[record("/?q=tea", Label::Benign)], &[])
        .err()
        .unwrap();
    assert!(error.to_string().contains("labelled malicious"));
}
