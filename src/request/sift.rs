//! Picks the lines of a text file that the model reads.
//!
//! A model knows the values of requests, and takes nearly any table, log or document of many lines
//! for an attack. So it gets the lines that hint at one, and those that stand out from a plain file.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::Parameter;

/// Far broader than the signs for binary files, since these meet only text.
const HINTS: [&str; 20] = [
    // SQL
    r#"\b(or|and|xor|not|where|having|when)[\s+]*[('"]+[\w.%]*['")]*\s*(=|<>|\br?like\b)\s*[('"\w]"#,
    r#"\b(or|and|xor|not|where|having|when)[\s+]+\(?(\d+\s*(=|<|>|like\s|between\s)|\w+\s*(=|like\s)\s*['"\d]|true\s*(--|#)|\d\s*(--|#))"#,
    r"\bunion\b[\s(+/*!\d]*(all|distinct)?[\s(+/*!\d]*select\b|\b(order|group)[\s+]+by[\s+]+\d",
    r"\bselect[\s+]*(\(|\*|\d|'|@@|null\b|case\b)|\bselect[\s+]+[\w.]+(\(|,\w|[\s+]+from\s+[\w.]+\s*(where|--|#|\)))",
    r#"\w'\)*\s*(--|#|/\*)\s*($)|'\s*(\|\||\+)\s*[('"]|\w/\*\*/\w|/\*!\d|\d=\d+\)*\s*(--|#)"#,
    r#"['"\d)]\s*;\s*(drop|delete|insert|update|exec|declare|shutdown|begin|call|create|alter|truncate|select|waitfor|if)[\s(]"#,
    r"\b(sleep|pg_sleep|benchmark|cha?r|concat|elt|ascii|load_file|extractvalue|updatexml|make_set|randomblob|iif|analyse)\(",
    r"\binformation_schema\b|@@version|\bxp_\w|\b(dbms|utl)_\w+\.|\bwaitfor[\s+]+delay|\binto\s+(out|dump)file",
    // Script in pages
    r"<(script|iframe|object|embed|applet|frame|frameset|bgsound|isindex|base|form|meta)[\s/>]|</script|@import|-moz-binding",
    r#"[\s'"/]on[a-z]{3,}\s*=\s*['"`]?\s*[\w.]+\s*[(`=\[.]|\b(java|vb|live)script\s*:\S|data:text/html"#,
    r"\b(alert|confirm|prompt|eval|expression|fromcharcode|settimeout)[(`]|\bdocument\.(cookie|write|location|domain)",
    // Commands and paths
    r"([;|&`]|\$\()\s*(whoami|uname|busybox|iex|wget|curl|nc|netcat|netstat|nslookup|ifconfig|ipconfig|powershell|certutil|systeminfo|ping)\s*(\s[-/\d]|\shttp|[;|&#)]|$)",
    r"([;|&]|\$\()\s*(id|ls|cat|dir|type|echo|sleep|rm|sh|bash|cmd|python\d?|perl|chmod|pwd|ps|env|timeout)(\s+([-/]|\d|[a-z]:\\)|\s*([|#)]|$))|`(id|whoami|sleep \d+)`",
    r"[;|&`\n(]\s*/(usr/)?s?bin/\w|\$\{?ifs\b|/dev/tcp/|\(\) \{ :|\|\s*(ba)?sh\b",
    r"\.\.[/\\;]+\.\.+[/\\;]|\.\.(%c0|%c1|0x2f|0x5c)|\betc[/\\]+(passwd|shadow|hosts|group)|\b(win|boot|system)\.ini|/proc/self/|\bweb-inf\b|%00|%n%",
    // Templates, code and entities
    r#"\$\{[\w.]*(jndi|[:(*@]|\$\{)|\{\{[\w .'"\[\]]*(\(|\*|__)|[#%*@]\{[\w.]*[(*#]|<%[=@ ]|<\?(php|=)|<#assign|#set\s*\(|\{php\}|\$\{new\s|\{%\s*(print|debug)"#,
    r"\b(system|exec|shell_exec|passthru|popen|phpinfo|var_dump|scandir|base64_decode|getruntime)\(|__(import|class|globals|proto)__|child_process",
    r"<!entity\s|<xi:include|system-property\(|php:function|<!--#\w|\b(php|expect|gopher|phar|dict)://|\bfile:///|169\.254\.169\.254",
    // A web server's settings
    r"x-httpd-php|\b(add|set)handler\s|\bauto_(pre|ap)pend_file\b|\+execcgi",
    // Headers, NoSQL, serialised objects and LDAP
    r#"^(set-cookie:|location:\s*(http|//)|content-length:\s*0|http/1\.[01] \d)|\$(where|regex|ne|gt)['"\]]|\bo:\d+:"|\*\)\(|\)\(\|"#,
];

static HINT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!("(?i-u){}", HINTS.join("|"))).expect("the patterns are valid")
});

/// An injection that has no keyword has one of these.
const MARKS: &[u8] = br#"'"<>;|&$`{}()\=%*#/"#;
/// A mark is rare if it is on one line, or on no more than one in this many.
const RARE_ONE_IN: usize = 100;
/// A file is plain if it has no more common marks than these, and no more lines with rare ones.
const MOST_COMMON_MARKS: u32 = 4;
const MOST_ODD_LINES: usize = 3;
/// The bytes on each side of a hint or a rare mark that are read with it.
const CONTEXT: usize = 64;

/// The stretches of one file's values that may be attacks, each under its value's name.
/// Markup is never a plain file.
pub fn sift(values: &[Parameter], is_markup: bool) -> Vec<Parameter> {
    let lines = values.iter().flat_map(|value| {
        value
            .value
            .split(['\n', '\r'])
            .map(move |line| (value, line))
    });
    let lines: Vec<_> = lines
        .filter(|(value, line)| !line.is_empty() || value.value.is_empty())
        .collect();
    let marks: Vec<_> = lines.iter().map(|(_, line)| marks_in(line)).collect();
    let rare = if is_markup { 0 } else { rare_marks(&marks) };
    let (mut kept, mut last_name) = (Vec::new(), "");
    for (value, line) in lines {
        let mut keep = |text: &str| {
            kept.push(Parameter {
                location: value.location,
                name: value.name.clone(),
                value: text.into(),
            });
        };
        if std::mem::replace(&mut last_name, &value.name) != value.name
            && HINT.is_match(value.name.as_bytes())
        {
            keep("");
        }
        let odd = line.bytes().position(|byte| mark(byte) & rare != 0);
        let hints = HINT.find_iter(line.as_bytes()).map(|hint| hint.start());
        let mut read_to = 0;
        for at in hints.chain(odd) {
            if at >= read_to || Some(at) == odd {
                let start = line.floor_char_boundary(at.saturating_sub(CONTEXT));
                read_to = line.ceil_char_boundary(at + CONTEXT);
                // Its cell alone too, as an application would take it from a table.
                let before = &line[start..line.floor_char_boundary(at)];
                let cell = start
                    + before
                        .rfind([',', '\t'])
                        .map_or(0, |separator| separator + 1);
                keep(&line[start..read_to]);
                if cell > start {
                    keep(&line[cell..read_to]);
                }
            }
        }
    }
    kept.dedup();
    kept
}

/// The bit of a mark, or none.
fn mark(byte: u8) -> u32 {
    let index = byte
        .is_ascii_punctuation()
        .then(|| memchr::memchr(byte, MARKS));
    index.flatten().map_or(0, |index| 1 << index)
}

fn marks_in(line: &str) -> u32 {
    line.bytes().map(mark).fold(0, |marks, mark| marks | mark)
}

/// The marks that make a line stand out, given those of each line. Only a plain file has any.
fn rare_marks(lines: &[u32]) -> u32 {
    let with = |marks: u32| lines.iter().filter(|line| *line & marks != 0).count();
    let most = (lines.len() / RARE_ONE_IN).max(1);
    let all = lines.iter().fold(0, |all, line| all | line);
    let bits = (0..MARKS.len()).map(|index| all & 1 << index);
    let rare: u32 = bits.filter(|&bit| with(bit) <= most).sum();
    let is_plain = (all & !rare).count_ones() <= MOST_COMMON_MARKS && with(rare) <= MOST_ODD_LINES;
    if is_plain { rare } else { 0 }
}
