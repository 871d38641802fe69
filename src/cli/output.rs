//! What `--out` may replace: the same command's earlier output, and nothing else.

use std::io::{BufRead, BufReader, Read};

use anyhow::{Context, Result, bail, ensure};
use flate2::bufread::MultiGzDecoder;

use super::blocking;
use crate::dataset::Record;
use crate::model::Bundle;
use crate::report;
use crate::store::{StorePath, artifact};

/// Begins the first row of a file to which `augment` added nothing. Other files show where they
/// come from by their generated rows.
pub const AUGMENT_MARK: &str = r#"{"writtenBy":"parapet augment","#;
/// Far above any row that `augment` writes.
const LONGEST_ROW: u64 = 64 << 20;

/// Refuses an output that one of these names reads, as a file or as the folder around it.
fn check_apart<'a>(out: &StorePath, inputs: impl IntoIterator<Item = &'a str>) -> Result<()> {
    for name in inputs {
        let input = StorePath::open(if name == "-" { "/dev/stdin" } else { name });
        let is_input = input.is_ok_and(|input| input.contains(out));
        ensure!(!is_input, "{out} is among the inputs; choose another --out");
    }
    Ok(())
}

/// Finds out before long work, not after it, whether `augment` may write this file.
pub async fn check_for_requests<'a>(
    out: &StorePath,
    inputs: impl IntoIterator<Item = &'a str>,
) -> Result<()> {
    let is_special = out
        .local_path()
        .is_some_and(|path| path.exists() && !path.is_file());
    ensure!(!is_special, "{out} is not a file; choose another --out");
    let writable = out.parent().check_writable().await;
    writable.context("the output cannot be written")?;
    if !out.exists().await? {
        return Ok(());
    }
    check_apart(out, inputs)?;
    let content = out.reader().await?;
    ensure!(
        blocking(move || Ok(is_from_augment(content))).await?,
        "{out} exists, and is not as `parapet augment` left it; move it, or choose another --out"
    );
    Ok(())
}

/// Whether every row is just as this release writes it. An empty file has nothing to lose.
fn is_from_augment(content: impl Read) -> bool {
    let mut content = BufReader::new(content);
    let mut rows: Box<dyn BufRead> = match content.fill_buf() {
        Ok([]) => return true,
        Ok([0x1f, 0x8b, ..]) => Box::new(BufReader::new(MultiGzDecoder::new(content))),
        _ => Box::new(content),
    };
    let (mut row, mut is_marked) = (String::new(), false);
    while let Ok(length) = (&mut rows).take(LONGEST_ROW).read_line(&mut row) {
        if length == 0 {
            return is_marked;
        }
        if row.starts_with(AUGMENT_MARK) {
            row.replace_range(..AUGMENT_MARK.len(), "{");
            is_marked = true;
        }
        let record = serde_json::from_str::<Record>(&row).ok();
        let Some(record) = record.filter(|record| record.split.is_some()) else {
            break;
        };
        if !serde_json::to_string(&record).is_ok_and(|written| written == row.trim_end()) {
            break;
        }
        is_marked |= record.origin.is_some();
        row.clear();
    }
    false
}

/// Finds out whether `train` may write to this folder.
pub async fn check_for_bundle(out: &StorePath) -> Result<()> {
    let writable = out.check_writable().await;
    writable.context("the output cannot be written")?;
    let advice = "move it, or choose another --out";
    let found = artifact::read_what_is_left(out).await;
    let found = found.with_context(|| {
        format!("{out} holds something else than a model of this release; {advice}")
    })?;
    if let Some(files) = found
        && let Err(cause) = Bundle::check_replaceable(&files)
    {
        bail!("{out} is not the output of `parapet train`: {cause}; {advice}");
    }
    let file = out.join(report::FILE);
    let page = file.read_optional().await?;
    ensure!(
        page.is_none_or(|page| report::is_report(&page)),
        "{file} exists, and is no report of Parapet's; {advice}"
    );
    Ok(())
}
