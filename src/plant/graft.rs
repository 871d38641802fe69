//! Grafting: planting in whole requests, for files and for models that read a request as a whole.

use rand::prelude::*;
use rayon::prelude::*;

use super::labelled::OwnAttacks;
use super::pair::Pair;
use super::payloads::Payloads;
use super::point::InjectionPoint;
use super::shares::SHARES;
use crate::dataset::synthetic::{Random, expand};
use crate::dataset::{Label, Record, Split};
use crate::request::{Location, Request};

pub const STRATEGY: &str = "graft";

/// Enough to show each form of attack a few times. Training plants more as it goes.
const PAIRS_WITH_DONORS: usize = 20_000;
/// A dataset's own attacks are in it already; their grafts teach that any field can hold them.
const MOST_OWN_PAIRS: usize = 4_000;
const OWN_PAIRS_FOR_A_ROW: usize = 20;
/// Enough to show that cookies and headers are no attack, and can hold one.
const MOST_LIVE_PAIRS: usize = 3_000;
/// A larger request would add nothing to a pair but bulk.
const LARGEST_HOST: usize = 4 << 10;

/// An attack, its class and its twin.
type Grafts = (Request, Option<String>, Request);

/// The grafted requests for `records`, which are split already. Without `payloads`, only their own
/// attacks are planted.
///
/// Only the training part is grafted, unless it has too few attacks to judge a model by.
pub fn graft(
    records: &[Record],
    payloads: Option<Payloads>,
    pairs: Option<usize>,
    seed: u64,
) -> Vec<Record> {
    let part = |part| -> Vec<&Record> {
        let originals = records.iter().filter(|record| record.origin.is_none());
        originals
            .filter(|record| record.split == Some(part))
            .collect()
    };
    let training = part(Split::Train);
    let own_pairs = MOST_OWN_PAIRS.min(OWN_PAIRS_FOR_A_ROW * training.len());
    let Some(payloads) = payloads else {
        return own_grafts(&training, pairs.unwrap_or(own_pairs), seed);
    };
    let count = pairs.unwrap_or(PAIRS_WITH_DONORS);
    let anywhere = |payloads: &Payloads, hosts: &[&Record], count| {
        graft_anywhere(hosts, payloads, Some(count), seed)
    };
    if super::is_labelled_set(&training) {
        let own = own_grafts(&training, own_pairs.min(count), !seed);
        return [anywhere(&payloads, &training, count), own].concat();
    }
    let (for_training, held_back) = payloads.divide();
    let mut grafts = anywhere(&for_training, &training, count);
    for hosts in [part(Split::Validation), part(Split::Test)] {
        let share = (count * hosts.len()).div_ceil(training.len().max(1));
        grafts.extend(anywhere(&held_back, &hosts, share));
    }
    grafts
}

/// Pairs in any place, old or new.
pub fn graft_anywhere(
    hosts: &[&Record],
    payloads: &Payloads,
    pairs: Option<usize>,
    seed: u64,
) -> Vec<Record> {
    on_hosts(
        hosts,
        pairs.unwrap_or(PAIRS_WITH_DONORS),
        seed,
        |host, random| {
            draw(
                another_visit(host.clone(), random),
                payloads,
                SHARES.locations,
                random,
            )
        },
    )
}

/// Attacks alone, in requests that are otherwise as they were.
pub fn graft_attacks(
    hosts: &[&Record],
    payloads: &Payloads,
    count: usize,
    seed: u64,
) -> Vec<Record> {
    let mut grafts = on_hosts(hosts, count, seed, |host, random| {
        draw(host.clone(), payloads, SHARES.locations, random)
    });
    grafts.retain(Record::is_malicious);
    grafts
}

/// Pairs in the cookies and headers that an access log lacks, and that live requests have.
pub fn graft_live_fields(hosts: &[&Record], seed: u64) -> Vec<Record> {
    on_hosts(
        hosts,
        MOST_LIVE_PAIRS.min(hosts.len()),
        seed,
        |host, random| {
            draw(
                host.clone(),
                &Payloads::GENERATED,
                SHARES.live_locations,
                random,
            )
        },
    )
}

fn own_grafts(training: &[&Record], count: usize, seed: u64) -> Vec<Record> {
    if count == 0 || !training.iter().any(|record| record.is_malicious()) {
        return Vec::new();
    }
    let own = OwnAttacks::of(training);
    on_hosts(training, count, seed, |host, random| {
        let point = InjectionPoint::existing(host, &[Location::Query, Location::Body], random)
            .or_else(|| {
                InjectionPoint::existing(host, &[Location::Header, Location::Cookie], random)
            })?;
        let (value, class) = own.draw(&point, random)?;
        Some((point.with_value(&value), class, host.clone()))
    })
}

fn draw(
    host: Request,
    payloads: &Payloads,
    locations: &[(Location, u32)],
    random: &mut Random,
) -> Option<Grafts> {
    let &(location, _) = locations
        .choose_weighted(random, |&(_, weight)| weight)
        .ok()?;
    let own = InjectionPoint::existing(&host, &[location], random)
        .filter(|_| random.random_bool(SHARES.own_place));
    let point = own.unwrap_or_else(|| InjectionPoint::made_up(host, location, random));
    let pair = Pair::draw(point, payloads, random)?;
    Some((
        pair.attack(),
        pair.payload.class.clone(),
        pair.twin(payloads, random),
    ))
}

/// The request as another client might have sent it, with more than a log shows of it.
fn another_visit(mut request: Request, random: &mut Random) -> Request {
    while let Some(&(location, _)) = SHARES
        .live_locations
        .choose(random)
        .filter(|_| random.random())
    {
        let point = InjectionPoint::made_up(request, location, random);
        request = point.with_value(&point.usual);
    }
    if !random.random_bool(SHARES.own_place) {
        let end = request.url.find('?').unwrap_or(request.url.len());
        request.url.replace_range(..end, &expand("«page»", random));
    }
    request
}

/// Up to `count` pairs on the benign ones among `records`, which take turns as the host.
///
/// Each pair has a generator of its own, so it depends on no other pair and not on row order.
fn on_hosts(
    records: &[&Record],
    count: usize,
    seed: u64,
    draw: impl Fn(&Request, &mut Random) -> Option<Grafts> + Sync,
) -> Vec<Record> {
    let benign = records.iter().filter(|record| record.is_traffic());
    let smallest = benign
        .clone()
        .map(|host| host.request.size())
        .min()
        .unwrap_or(0);
    let hosts = benign.filter(|host| host.request.size() <= LARGEST_HOST.max(2 * smallest));
    let mut hosts: Vec<_> = hosts
        .map(|host| (host.group().shuffled(seed), *host))
        .collect();
    hosts.sort_by_key(|&(rank, host)| (rank, &host.request.method, &host.request.headers));

    let pair = |turn: usize| {
        let &(rank, host) = hosts.get(turn.checked_rem(hosts.len())?)?;
        let mut random = Random::seed_from_u64(rank.wrapping_add(turn as u64));
        let (attacked, class, twin) = draw(&host.request, &mut random)?;
        let malicious = Record {
            label: Some(Label::Malicious),
            attack: class,
            attack_field: Some(difference(&attacked, &twin)?),
            ..host.derive(attacked, STRATEGY)
        };
        Some([malicious, host.derive(twin, STRATEGY)])
    };
    (0..count)
        .into_par_iter()
        .filter_map(pair)
        .flatten_iter()
        .collect()
}

/// The name under which a model reads the planted value, unless it is not read at all.
fn difference(attacked: &Request, twin: &Request) -> Option<String> {
    let (attacked, twin) = (attacked.parse(), twin.parse());
    if attacked.url != twin.url {
        return Some(Record::ATTACK_IN_PATH.into());
    }
    let mut parameters = attacked.parameters.into_iter();
    parameters
        .find(|parameter| !twin.parameters.contains(parameter))
        .map(|parameter| parameter.name)
}
