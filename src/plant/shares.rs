//! How often planting does each thing.

use crate::request::Location;

/// Where a value still is an attack.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fit {
    /// In any field, and in the midst of any text.
    Anywhere,
    /// As a whole value. Within text, or in a field that holds code, it could be innocent.
    Alone,
    /// The same, but not in a path, which is read in lower case and is never fetched or stored.
    AloneInField,
    /// In a path. In a field it could be a slip.
    Path,
    /// It is a whole field, name and all, still encoded.
    Field,
}

/// What a value is set in.
#[derive(Clone, Copy)]
pub enum Context {
    None,
    AfterUsualValue,
    WithinUsualValue,
    WithinOtherText,
    Sentences,
    Link,
    Filler,
    AsName,
}

pub struct Shares {
    /// Each rule of the grammar, with its class, its fit and its weight. The weights follow the
    /// variety of a rule's forms. Forged log lines get little, since people paste real ones.
    pub rules: &'static [(&'static str, &'static str, Fit, u32)],
    /// Paths have an encoder of their own, which needs its share of the examples.
    pub locations: &'static [(Location, u32)],
    /// What an access log lacks.
    pub live_locations: &'static [(Location, u32)],
    /// Scanners mostly fill a field. The rest keeps padding and wrapping from hiding an attack.
    pub contexts: &'static [(Context, u32)],
    /// Of the places: those that the site has. Its next day brings others.
    pub own_place: f64,
    /// Of the site's places: its syntax fields, where the line is hardest to draw.
    pub syntax_field: f64,
    /// Of the values: those of the donors, which are few beside the grammar's.
    pub donated_attack: f64,
    pub donated_twin: f64,
    /// Of the twins in headers and cookies: the kind of value that belongs there.
    pub usual_twin: f64,
    /// Attacks come in every case, so that must not be what gives them away.
    pub recased_twin: f64,
    /// Real traffic is odder than any grammar, and oddness alone must not be an attack.
    pub mutated_twin: f64,
    /// In a labelled set, of the planted attacks: its own, those with filler, and those in the
    /// headers and cookies that a log lacks.
    pub own_attack: f64,
    pub padded_attack: f64,
    pub live_attack: f64,
    /// Of a value's rare words: those that [`super::Scrambler`] replaces.
    pub scrambled_word: f64,
}

pub const SHARES: Shares = Shares {
    rules: &[
        ("sqli", "sqli", Fit::Anywhere, 20),
        ("sqli-alone", "sqli", Fit::Alone, 5),
        ("xss", "xss", Fit::Anywhere, 20),
        ("xss-alone", "xss", Fit::Alone, 3),
        ("command-injection", "command-injection", Fit::Anywhere, 11),
        (
            "command-injection-alone",
            "command-injection",
            Fit::Alone,
            3,
        ),
        ("code-injection", "code-injection", Fit::Anywhere, 9),
        ("template-injection", "template-injection", Fit::Anywhere, 5),
        ("path-traversal", "path-traversal", Fit::Anywhere, 5),
        ("path-traversal-alone", "path-traversal", Fit::Alone, 4),
        ("log4j", "log4j", Fit::Anywhere, 3),
        ("xxe", "xxe", Fit::Anywhere, 3),
        ("response-splitting", "response-splitting", Fit::Alone, 3),
        ("log-forging", "log-forging", Fit::AloneInField, 1),
        ("ssrf", "ssrf", Fit::AloneInField, 4),
        ("stream-wrapper", "stream-wrapper", Fit::Alone, 2),
        ("deserialisation", "deserialisation", Fit::AloneInField, 4),
        ("script-upload", "script-upload", Fit::AloneInField, 2),
        ("operator-field", "operator-injection", Fit::Field, 6),
        ("probe", "probe", Fit::Path, 25),
        ("file-probe", "file-probe", Fit::Path, 20),
    ],
    locations: &[
        (Location::Query, 6),
        (Location::Body, 7),
        (Location::Path, 5),
        (Location::Header, 2),
        (Location::Cookie, 1),
    ],
    live_locations: &[(Location::Header, 1), (Location::Cookie, 1)],
    contexts: &[
        (Context::None, 60),
        (Context::AfterUsualValue, 10),
        (Context::WithinUsualValue, 5),
        (Context::WithinOtherText, 7),
        (Context::Sentences, 7),
        (Context::Link, 3),
        (Context::Filler, 6),
        (Context::AsName, 2),
    ],
    own_place: 0.4,
    syntax_field: 0.2,
    donated_attack: 0.15,
    donated_twin: 0.03,
    usual_twin: 0.6,
    recased_twin: 0.1,
    mutated_twin: 0.25,
    own_attack: 0.5,
    padded_attack: 0.3,
    live_attack: 0.3,
    scrambled_word: 0.5,
};
