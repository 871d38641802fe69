//! Grafting: attack values planted in a team's own benign requests.
//!
//! ```text
//! benign request ─► Site: one place in it ─┬─ + an attack value  ─► malicious, culprit known
//!                                          └─ + a harmless value ─► benign
//! ```
//!
//! The two requests of a pair differ in that value alone, so a model can learn neither which file
//! a row came from nor that an unusual place is an attack.

mod donors;
mod extract;
mod host;
mod own;
mod site;
#[cfg(test)]
mod tests;

use anyhow::{Result, ensure};
use rand::prelude::*;

use self::donors::{Donors, Gift};
use self::own::OwnDonors;
use self::site::Site;
use crate::dataset::synthetic::Random;
use crate::dataset::{Label, Record, Split};
use crate::invalid;
use crate::request::Location;
use crate::settings::GraftSettings;

pub const STRATEGY: &str = "graft";

/// New pairs teach more than another epoch over the old ones, up to about this many.
const PAIRS_WITH_DONORS: usize = 100_000;
/// A dataset's own attacks are in it already; their grafts teach that any field can hold them.
const MAX_OWN_PAIRS: usize = 4_000;
const OWN_PAIRS_FOR_A_ROW: usize = 20;

/// The grafted requests for `records`, which are split already. `donated` holds the requests at
/// the settings' donor URLs.
///
/// Only the training part is grafted, unless it has no attacks. Then the other parts get donors
/// that training never sees, so that there is something to choose a threshold on.
pub fn graft(
    records: &[Record],
    donated: &[Record],
    settings: &GraftSettings,
    seed: u64,
) -> Result<Vec<Record>> {
    if settings.pairs == Some(0) {
        return Ok(Vec::new());
    }
    let part = |part| -> Vec<&Record> {
        let originals = records.iter().filter(|record| record.origin.is_none());
        originals
            .filter(|record| record.split == Some(part))
            .collect()
    };
    let training = part(Split::Train);
    let pairs_or = |default| settings.pairs.map_or(default, |pairs| pairs as usize);

    let own = OwnDonors::of(&training);
    let own_pairs = MAX_OWN_PAIRS.min(OWN_PAIRS_FOR_A_ROW * training.len());
    let from_own = |host: &Record, random: &mut Random| {
        let site = Site::existing(&host.request, random)?;
        let gift = own.give(site.slot(), random)?;
        Some((site, gift))
    };
    if settings.donors.is_empty() {
        return Ok(pairs(&training, pairs_or(own_pairs), seed, from_own));
    }

    let has_attacks = training.iter().any(|record| record.is_malicious());
    let donors = Donors::new(settings.uses_builtin(), donated, &training);
    ensure!(
        !donors.is_empty(),
        invalid::data(
            "no attack value could be told apart in the donors; give requests labelled malicious, \
         best with a `culprit` field, or use the donor `builtin`"
        )
    );
    let from = |donors: &Donors, hosts: &[&Record], count| {
        pairs(hosts, count, seed, |host, random| {
            let site = Site::anywhere(&host.request, random)?;
            let gift = donors.give(site.slot().location, random)?;
            Some((site, gift))
        })
    };
    let count = pairs_or(PAIRS_WITH_DONORS);
    if has_attacks {
        let mut grafts = from(&donors, &training, count);
        grafts.extend(pairs(&training, own_pairs.min(count), !seed, from_own));
        return Ok(grafts);
    }
    let (for_training, held_back) = donors.divide(seed);
    let mut grafts = from(&for_training, &training, count);
    for hosts in [part(Split::Validation), part(Split::Test)] {
        let share = (count * hosts.len()).div_ceil(training.len().max(1));
        grafts.extend(from(&held_back, &hosts, share));
    }
    Ok(grafts)
}

/// Up to `count` pairs on the benign ones among `records`, which take turns as the host.
///
/// Each pair has a generator of its own, so it depends on no other pair and not on row order.
fn pairs(
    records: &[&Record],
    count: usize,
    seed: u64,
    choose: impl Fn(&Record, &mut Random) -> Option<(Site, Gift)>,
) -> Vec<Record> {
    let benign = records
        .iter()
        .filter(|record| record.label == Some(Label::Benign));
    let mut hosts: Vec<_> = benign
        .map(|host| (host.group().shuffled(seed), *host))
        .collect();
    hosts.sort_by_key(|&(rank, host)| (rank, &host.request.method, &host.request.headers));

    let turns = (0..).zip(hosts.iter().cycle().take(count));
    let pair = |(turn, &(rank, host)): (u64, &(u64, &Record))| {
        let mut random = Random::seed_from_u64(rank.wrapping_add(turn));
        let (site, gift) = choose(host, &mut random)?;
        let attacked = match &gift.name_ending {
            Some(ending) => site
                .plant(&gift.attack)
                .with_name_ending(site.slot(), ending)?,
            None => site.plant(&gift.attack),
        };
        let culprit = match site.slot().location {
            Location::Path => Record::PATH_CULPRIT.to_owned(),
            _ => site.changed_parameter(&attacked)?,
        };
        let malicious = Record {
            label: Some(Label::Malicious),
            attack: gift.class,
            culprit: Some(culprit),
            ..host.derive(attacked, STRATEGY)
        };
        Some([malicious, host.derive(site.plant(&gift.harmless), STRATEGY)])
    };
    turns.filter_map(pair).flatten().collect()
}
