//! The ways in which logs write a time.

use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use jiff::tz::Offset;

/// Seconds since 1970. A time without a zone is taken for UTC.
pub fn parse(text: &str) -> Option<i64> {
    /// In seconds, a larger number is thousands of years away.
    const LATEST: f64 = 1e11;
    let in_utc = |time: DateTime| Offset::UTC.to_timestamp(time).ok();
    let time = if text.get(2..3) == Some("/") {
        let zoned = Timestamp::strptime("%d/%b/%Y:%H:%M:%S %z", text).ok();
        zoned.or_else(|| in_utc(DateTime::strptime("%d/%b/%Y:%H:%M:%S%.f", text).ok()?))
    } else if text.get(4..5) == Some("-") {
        text.parse().ok().or_else(|| {
            in_utc(
                text.parse()
                    .ok()
                    .or_else(|| text.parse::<Date>().ok().map(DateTime::from))?,
            )
        })
    } else {
        let number = text
            .parse::<f64>()
            .ok()
            .filter(|number| number.is_finite() && *number > 1e8)?;
        return std::iter::successors(Some(number), |number| Some(number / 1e3))
            .find(|&number| number < LATEST)
            .map(|seconds| seconds as i64);
    };
    time.map(Timestamp::as_second)
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_spelling_gives_the_same_second() {
        for text in [
            "03/Nov/2026:10:15:10 +0100",
            "03/Nov/2026:09:15:10.120",
            "2026-11-03T09:15:10.120Z",
            "2026-11-03 09:15:10",
            "1793697310.12",
            "1793697310042",
            "1793697310120000000",
        ] {
            assert_eq!(super::parse(text), Some(1_793_697_310), "{text}");
        }
        assert_eq!(["0.004", "09:15:10", "soon"].map(super::parse), [None; 3]);
    }
}
