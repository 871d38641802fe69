//! What servers, clouds and log shippers call the parts of a request.

use std::borrow::Cow;

/// What a column holds.
#[derive(Clone, Debug, PartialEq)]
pub enum Column {
    Method,
    /// A target or a whole request line.
    Url,
    Query,
    Body,
    Headers,
    Header(Cow<'static, str>),
    Label,
    Attack,
    AttackField,
    Split,
    Status,
    Time,
    Client,
    /// A column of 0 and 1 for one class, as in SR-BH: `66 - SQL Injection`.
    Class(String),
    /// The user has said that it holds nothing of the request.
    Ignored,
}

const fn header(name: &'static str) -> Column {
    Column::Header(Cow::Borrowed(name))
}

/// In lower case, without punctuation or a prefix such as `request_`. Where a row has several for
/// one field the earliest counts, so what the client sent comes before what a proxy made of it.
const USUAL: &[(Column, &str)] = &[
    (Column::Method, "method verb"),
    (
        Column::Url,
        "request requestline line originalrequesturiwithargs xenvoyoriginpath xenvoyoriginalpath requesturi originaluri \
         originalurl urloriginal target url fullurl urlfull uri uristem urlpath uripath path",
    ),
    (
        Column::Query,
        "query querystring uriquery urlquery args queryparams querystringparameters qs",
    ),
    (
        Column::Body,
        "body bodycontent postdata postbody content payload",
    ),
    (Column::Headers, "headers"),
    (
        Column::Label,
        "label classification class malicious ismalicious isattack anomalous",
    ),
    (Column::Attack, "attack attacktype attacktag"),
    (Column::AttackField, "culprit"),
    (Column::Split, "split"),
    (
        Column::Status,
        "status statuscode responsecode responsestatus responsestatuscode responsehttpstatuscode scstatus \
         edgeresponsestatus downstreamstatus elbstatuscode resstatuscode code",
    ),
    (
        Column::Time,
        "timestamp timeiso8601 starttime startutc edgestarttimestamp timelocal time ts datetime date msec timeunixnano",
    ),
    (
        Column::Client,
        "clientip clientaddress clientaddr remoteaddr remoteaddress remoteip downstreamremoteaddress sourceip ip remote idorigh",
    ),
    (header("User-Agent"), "useragent useragentoriginal agent ua"),
    (header("Referer"), "referer referrer"),
    (header("Cookie"), "cookie cookies"),
    (header("Authorization"), "authorization"),
    (header("Host"), "originalhost xhostheader host authority"),
    (header("Origin"), "origin"),
    (header("Content-Type"), "contenttype"),
    (header("Accept"), "accept"),
    (header("Accept-Charset"), "acceptcharset"),
    (header("Accept-Encoding"), "acceptencoding"),
    (header("Accept-Language"), "acceptlanguage language"),
    (header("X-Forwarded-For"), "xforwardedfor"),
];
const PREFIXES: [&str; 11] = [
    "",
    "request",
    "req",
    "http",
    "cs",
    "c",
    "httprequest",
    "requesthttp",
    "clientrequest",
    "header",
    "requestheader",
];
/// Objects that only group an entry's fields. No other is looked into, since it may be the response.
const CONTAINERS: &str = "http httprequest request req properties attributes jsonpayload fields data json parsed logprocessed \
    nginx apache access transaction event record result message log";
/// The keys under which a shipper keeps the line that it read.
pub const MESSAGES: [&str; 11] = [
    "/event/original",
    "/log",
    "/message",
    "/line",
    "/textPayload",
    "/jsonPayload/message",
    "/MESSAGE",
    "/_raw",
    "/msg",
    "/event",
    "/content",
];

/// The field of a name, after its rank among that field's names.
pub fn column_of(name: &str) -> Option<(usize, Column)> {
    if let Some((number, class)) = name.split_once(" - ")
        && number.trim().parse::<u16>().is_ok()
    {
        return Some((0, Column::Class(class.trim().into())));
    }
    let mut rest = name.trim_start_matches('.');
    loop {
        let short = squashed(rest);
        // A bare `line` is a shipper's, or a line of source code.
        let bare = PREFIXES
            .iter()
            .filter_map(|prefix| short.strip_prefix(prefix))
            .filter(|_| short != "line");
        let found = bare
            .flat_map(|bare| USUAL.iter().map(move |usual| (bare, usual)))
            .find_map(|(bare, (field, names))| {
                Some((
                    names.split_whitespace().position(|usual| usual == bare)?,
                    field.clone(),
                ))
            });
        match (found, rest.split_once('.')) {
            (None, Some((outer, inner)))
                if CONTAINERS
                    .split_whitespace()
                    .any(|known| known == squashed(outer)) =>
            {
                rest = inner;
            }
            (found, _) => return found,
        }
    }
}

/// The part of a request that a column with an unknown name may well hold.
pub fn hinted(name: &str) -> Option<Column> {
    let name = squashed(name);
    let has = |words: &str| words.split(' ').any(|word| name.contains(word));
    if has("resp upstream backend bytes size length sent hash type") {
        None
    } else if has("query args param search") {
        Some(Column::Query)
    } else {
        has("body payload post form data").then_some(Column::Body)
    }
}

pub fn is_method(text: &str) -> bool {
    matches!(
        text,
        "GET" | "POST" | "PUT" | "PATCH" | "DELETE" | "HEAD" | "OPTIONS"
    )
}

pub fn squashed(name: &str) -> String {
    name.chars()
        .filter(|c| c.is_alphanumeric())
        .flat_map(char::to_lowercase)
        .collect()
}
