//! The request that a `curl` command would send. Nothing is run, and no file is read.

use anyhow::{Context, Result, bail, ensure};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::request::Request;

/// Options that take a value and change nothing in the request that is judged.
const IGNORED_WITH_VALUE: &str = "-o -m -w -x -c -D -E -u --output --max-time --connect-timeout --write-out --proxy --cookie-jar \
    --dump-header --cert --key --cacert --user --resolve --connect-to --retry --max-redirs --limit-rate --interface";
const SHORT_WITH_VALUE: &str = "XHdAebFTomwxcDEu";
const BOUNDARY: &str = "curl-boundary";

pub fn read(command: &str) -> Result<Request> {
    let mut words = split_options(words(command)?.into_iter().skip(1)).into_iter();
    let (mut request, mut data, mut parts) = (Request::default(), Vec::new(), String::new());
    let (mut is_get, mut content_type) = (false, "application/x-www-form-urlencoded".to_owned());
    while let Some(word) = words.next() {
        let mut value = || {
            words
                .next()
                .context("an option of the curl command has no value")
        };
        let inline = |text: String| {
            ensure!(
                !text.starts_with('@'),
                "the curl command reads a file; paste its content instead"
            );
            Ok(text)
        };
        match word.as_str() {
            "-X" | "--request" => request.method = value()?,
            "-I" | "--head" => request.method = "HEAD".into(),
            "-G" | "--get" => is_get = true,
            "-A" | "--user-agent" => request = request.with_header("User-Agent", value()?),
            "-e" | "--referer" => request = request.with_header("Referer", value()?),
            "-b" | "--cookie" => request = request.with_header("Cookie", value()?),
            "-H" | "--header" => {
                let header = inline(value()?)?;
                let (name, text) = header
                    .split_once([':', ';'])
                    .context("a header of the curl command has no colon")?;
                request = request.with_header(name.trim(), text.trim());
            }
            "--data-raw" => data.push(value()?),
            "-d" | "--data" | "--data-ascii" | "--data-binary" => data.push(inline(value()?)?),
            "--json" => {
                data.push(inline(value()?)?);
                content_type = "application/json".into();
            }
            "--data-urlencode" => {
                let field = inline(value()?)?;
                let (name, text) = field.split_at(field.find('=').map_or(0, |at| at + 1));
                data.push(format!(
                    "{}{}",
                    name.trim_prefix('='),
                    utf8_percent_encode(text, NON_ALPHANUMERIC)
                ));
            }
            "-F" | "--form" | "--form-string" => {
                let field = value()?;
                let (name, text) = field
                    .split_once('=')
                    .context("a form field of the curl command has no name")?;
                let head =
                    format!("--{BOUNDARY}\r\nContent-Disposition: form-data; name=\"{name}\"");
                parts = format!("{parts}{head}\r\n\r\n{}\r\n", inline(text.into())?);
                content_type = format!("multipart/form-data; boundary={BOUNDARY}");
            }
            "-T" | "--upload-file" => {
                bail!("the curl command reads a file; paste its content instead")
            }
            "--url" => request.url = value()?,
            _ if IGNORED_WITH_VALUE.split(' ').any(|option| option == word) => drop(value()?),
            _ if word.starts_with('-') => {}
            _ if request.url.is_empty() => request.url = word,
            _ => {
                bail!("the curl command has a second URL, or an option that is not understood here")
            }
        }
    }
    ensure!(!request.url.is_empty(), "the curl command has no URL");
    request.url = absolute(&request.url);
    if is_get && !data.is_empty() {
        request = request.with_query(&data.join("&"));
    } else {
        request.body = if parts.is_empty() {
            data.join("&")
        } else {
            format!("{parts}--{BOUNDARY}--\r\n")
        };
    }
    if !request.body.is_empty() && request.header("content-type").is_none() {
        request = request.with_header("Content-Type", content_type);
    }
    request.default_method();
    Ok(request)
}

/// An address as a client takes it: with a scheme unless it is a path, and without its fragment.
pub fn absolute(address: &str) -> String {
    let address = address.split('#').next().unwrap_or_default();
    let has_scheme = address
        .split_once("://")
        .is_some_and(|(scheme, _)| scheme.bytes().all(|byte| byte.is_ascii_alphabetic()));
    if has_scheme || address.starts_with('/') {
        address.into()
    } else {
        format!("http://{address}")
    }
}

/// Takes `-sSXPOST` apart. A word that follows an option with a value is left as it is.
fn split_options(words: impl Iterator<Item = String>) -> Vec<String> {
    let mut split: Vec<String> = Vec::new();
    let mut is_value = false;
    for word in words {
        let letters = word
            .strip_prefix('-')
            .filter(|letters| !is_value && !letters.starts_with('-'));
        let Some(letters) = letters else {
            is_value = !is_value
                && (word.starts_with("--data") || word.starts_with("--form") || word == "--json");
            split.push(word);
            continue;
        };
        let end = letters
            .find(|letter| SHORT_WITH_VALUE.contains(letter))
            .map(|at| at + 1);
        let (options, value) = letters.split_at(end.unwrap_or(letters.len()));
        split.extend(options.chars().map(|letter| format!("-{letter}")));
        split.extend((!value.is_empty()).then(|| value.into()));
        is_value = end.is_some() && value.is_empty();
    }
    split
}

/// The words up to the first pipe, as Bash reads them. Libraries for this lack `$'…'`, which browsers
/// write for any text with a quote in it.
fn words(command: &str) -> Result<Vec<String>> {
    const UNCLOSED: &str = "a quote in the curl command is not closed";
    let (mut words, mut word) = (Vec::new(), None::<String>);
    let mut symbols = command.chars().filter(|&symbol| symbol != '\r').peekable();
    while let Some(symbol) = symbols.next() {
        let is_ansi = symbol == '$' && symbols.next_if_eq(&'\'').is_some();
        match symbol {
            '|' => break,
            '\\' => symbols
                .next()
                .filter(|&next| next != '\n')
                .into_iter()
                .for_each(|next| word.get_or_insert_default().push(next)),
            _ if symbol.is_whitespace() => words.extend(word.take()),
            _ if is_ansi || symbol == '\'' || symbol == '"' => {
                let (word, quote) = (
                    word.get_or_insert_default(),
                    if is_ansi { '\'' } else { symbol },
                );
                loop {
                    match symbols.next().context(UNCLOSED)? {
                        next if next == quote => break,
                        '\\' if is_ansi => word.push(ansi_escape(&mut symbols).context(UNCLOSED)?),
                        '\\' if quote == '"' => word.push(
                            symbols
                                .next_if(|next| "\"\\$`".contains(*next))
                                .unwrap_or('\\'),
                        ),
                        next => word.push(next),
                    }
                }
            }
            _ => word.get_or_insert_default().push(symbol),
        }
    }
    words.extend(word);
    Ok(words)
}

fn ansi_escape(symbols: &mut impl Iterator<Item = char>) -> Option<char> {
    let digits = match symbols.next()? {
        'n' => return Some('\n'),
        'r' => return Some('\r'),
        't' => return Some('\t'),
        'x' => 2,
        'u' => 4,
        itself => return Some(itself),
    };
    char::from_u32(u32::from_str_radix(&String::from_iter(symbols.take(digits)), 16).ok()?)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn sent(command: &str) -> String {
        let Request {
            method,
            url,
            headers,
            body,
        } = read(command).unwrap();
        let headers = headers
            .iter()
            .map(|(name, value)| format!("{name}: {value}"));
        [format!("{method} {url}")]
            .into_iter()
            .chain(headers)
            .chain([body])
            .collect::<Vec<_>>()
            .join("|")
    }

    #[test]
    fn commands_are_read_as_curl_reads_them() {
        for (command, request) in [
            (
                "curl shop.example/a?b=1#top | jq .",
                "GET http://shop.example/a?b=1|",
            ),
            (
                "curl -sSLXPUT -m 5 \"https://s/a\" -d \"a=\\\"1\\\"\" -d -2",
                "PUT https://s/a|Content-Type: application/x-www-form-urlencoded|a=\"1\"&-2",
            ),
            (
                "curl -G --data-urlencode 'q=a b' --url http://s/?p=1",
                "GET http://s/?p=1&q=a%20b|",
            ),
            (
                "curl 'https://s/' \\\r\n  -H 'content-type: text/json' \\\n  -b 'a=1; b=2' --data-raw $'{\"a\":\"it\\'s\\u0021\\\\n\"}' --compressed",
                "POST https://s/|content-type: text/json|Cookie: a=1; b=2|{\"a\":\"it's!\\n\"}",
            ),
        ] {
            assert_eq!(sent(command), request);
        }
        assert_eq!(
            read("curl s -F 'a=b c'").unwrap().parse().parameters[0].value,
            "b c"
        );
    }

    #[test]
    fn what_cannot_be_known_is_refused() {
        for (command, cause) in [
            ("curl s -d @body", "file"),
            ("curl 's", "quote"),
            ("curl -s", "no URL"),
            ("curl --aws-sigv4 a s", "option"),
        ] {
            assert!(
                read(command).unwrap_err().to_string().contains(cause),
                "{command}"
            );
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_quoted_body_comes_back_and_no_text_panics(body in "[^\r]+", noise in r#"[-$'"\\ dHXuéx0|]{0,20}"#) {
            let command = format!("curl s --data-raw '{}'", body.replace('\'', r"'\''"));
            prop_assert_eq!(read(&command).unwrap().body, body);
            let _ = read(&format!("curl {noise}"));
        }
    }
}
