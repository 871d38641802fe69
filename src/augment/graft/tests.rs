use std::collections::{BTreeMap, BTreeSet};

use super::*;
use crate::dataset::synthetic::{ATTACK_CLASSES, PROBE_CLASSES};
use crate::dataset::{Counts, split};
use crate::request::Request;
use crate::settings::SplitSettings;

fn record(url: &str, label: Label) -> Record {
    Record::labelled(
        Request::new("GET", url).with_header("User-Agent", "browser"),
        label,
    )
}

/// Benign requests as an access log holds them, and these attacks, all split.
fn log_with(attacks: &[&str]) -> Vec<Record> {
    let mut records: Vec<_> = (0..60)
        .map(|page| {
            record(
                &format!("/blog/post?page={page}&tag=t-{page}"),
                Label::Benign,
            )
        })
        .collect();
    split(&mut records, &SplitSettings::default());
    records.extend(attacks.iter().map(|url| Record {
        split: Some(Split::Train),
        ..record(url, Label::Malicious)
    }));
    records
}

fn settings(donors: &[&str], pairs: u32) -> GraftSettings {
    GraftSettings {
        donors: donors.iter().map(ToString::to_string).collect(),
        pairs: Some(pairs),
    }
}

#[test]
fn the_requests_of_a_pair_differ_only_at_the_culprit() {
    let grafts = graft(&log_with(&[]), &[], &settings(&["builtin"], 500), 0).unwrap();
    let mut places = BTreeSet::new();
    let mut classes = BTreeMap::<_, usize>::new();
    for [attacked, twin] in grafts.as_chunks().0 {
        assert!(attacked.is_malicious() && !twin.is_malicious());
        assert_eq!(
            (&attacked.origin, attacked.split),
            (&twin.origin, twin.split)
        );
        *classes
            .entry(attacked.attack.as_deref().unwrap())
            .or_default() += 1;

        let culprit = attacked.culprit.as_deref().unwrap();
        let (attacked, twin) = (attacked.request.parse(), twin.request.parse());
        let changed = attacked
            .parameters
            .iter()
            .find(|p| !twin.parameters.contains(p));
        assert_eq!(attacked.url != twin.url, culprit == Record::PATH_CULPRIT);
        assert_eq!(changed.map_or(Record::PATH_CULPRIT, |p| &p.name), culprit);
        places.insert(changed.map_or(Location::Path, |parameter| parameter.location));
    }
    assert_eq!(places.len(), 5);
    assert!(
        PROBE_CLASSES
            .iter()
            .all(|class| classes.remove(class).is_some())
    );
    assert_eq!(classes.len(), ATTACK_CLASSES.len());
    assert!(
        classes.values().all(|count| (30..95).contains(count)),
        "{classes:?}"
    );
}

#[test]
fn probes_go_in_paths_alone_and_hosts_come_from_new_clients() {
    let grafts = graft(&log_with(&[]), &[], &settings(&["builtin"], 500), 0).unwrap();
    let probes = grafts.iter().filter(|graft| {
        graft
            .attack
            .as_deref()
            .is_some_and(|class| PROBE_CLASSES.contains(&class))
    });
    let places: BTreeSet<_> = probes.map(|probe| probe.culprit.as_deref()).collect();
    assert_eq!(places, [Some(Record::PATH_CULPRIT)].into());

    let twins = grafts.iter().filter(|graft| !graft.is_malicious());
    let clients: BTreeSet<_> = twins
        .map(|twin| twin.request.header("user-agent"))
        .collect();
    assert!(clients.len() > 100 && clients.contains(&Some("browser")));
}

#[test]
fn without_attacks_held_back_requests_get_donors_that_training_never_sees() {
    let attack = |number| record(&format!("/?q=%27%3B--x{number}x"), Label::Malicious);
    let mut donated: Vec<_> = (0..30).map(attack).collect();
    donated.push(record("/?q=tea", Label::Benign));
    let mut records = log_with(&[]);
    let grafts = graft(&records, &donated, &settings(&["file"], 300), 0).unwrap();

    let donors_in = |part| -> BTreeSet<_> {
        let planted = grafts
            .iter()
            .filter(|graft| graft.split == Some(part) && graft.is_malicious());
        let texts: String = planted
            .map(|graft| format!("{:?}", graft.request))
            .collect::<Vec<_>>()
            .concat();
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
fn own_attacks_give_a_value_a_stray_character_or_a_changed_name() {
    let planted = |attack: &str| -> Vec<(String, String)> {
        let grafts = graft(&log_with(&[attack]), &[], &settings(&[], 40), 0).unwrap();
        let guilty = grafts
            .iter()
            .filter(|graft| graft.is_malicious())
            .map(|graft| {
                let mut parameters = graft.request.parse().parameters.into_iter();
                let found = parameters
                    .find(|p| Some(&p.name) == graft.culprit.as_ref())
                    .unwrap();
                (found.name, found.value)
            });
        let guilty: Vec<_> = guilty.collect();
        assert!(guilty.len() > 30 && grafts.len() == 2 * guilty.len());
        guilty
    };
    let values = planted("/blog/post?page=701&tag=%27%3B--+(x)");
    assert!(values.iter().all(|(_, value)| value.ends_with("';-- (x)")));
    let strays = planted("/blog/post?page=702&tag=t%7Ct");
    assert!(
        strays
            .iter()
            .all(|(_, value)| value.contains('|') && !value.contains("t|t"))
    );
    let names = planted("/blog/post?pageX=703&tag=t-1");
    assert!(names.iter().all(|(name, _)| name.ends_with('X')));
    assert!(names.iter().any(|(name, _)| name == "tagX"));
}

#[test]
fn the_output_depends_on_the_seed_but_not_on_row_order() {
    let mut records = log_with(&[]);
    let run =
        |records: &[Record], seed| graft(records, &[], &settings(&["builtin"], 30), seed).unwrap();
    let first = run(&records, 1);
    records.reverse();
    assert!(run(&records, 1) == first && run(&records, 2) != first);
}

#[test]
fn donors_without_attacks_are_refused() {
    let donated = [record("/?q=tea", Label::Benign)];
    let error = graft(&log_with(&[]), &donated, &settings(&["file"], 10), 0).unwrap_err();
    assert!(error.to_string().contains("labelled malicious"));
}
