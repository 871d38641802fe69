//! The syntax of multipart bodies: the boundary, and the headers of a part.

use std::iter;

use super::options::{boundary_in, options};
use super::{Request, bytes_as_text, routine};

/// The boundary, if the request declares exactly one.
pub fn boundary(request: &Request) -> Option<&str> {
    boundary_in(request.only_header("content-type")?)
}

/// The headers of one part.
#[derive(Default)]
pub struct Head {
    pub name: Option<String>,
    /// The plain name and the encoded one, as far as they are given.
    pub file_names: Vec<String>,
    /// With names in lower case. What else the disposition holds is among them.
    pub headers: Vec<(String, String)>,
    /// Whether every server finds the same name and file name.
    pub is_plain: bool,
    /// How the delimiter's line ends.
    pub line_end: &'static [u8],
}

impl Head {
    pub const LONGEST: usize = 8 << 10;

    /// Reads from the end of a delimiter to the start of the content, and gives that length too.
    pub fn parse(bytes: &[u8]) -> Option<(Self, usize)> {
        let mut lines = bytes.split_inclusive(|&byte| byte == b'\n');
        let first = lines.next()?;
        let padding = first.strip_suffix(b"\n")?;
        let mut head = Self {
            is_plain: true,
            line_end: if padding.ends_with(b"\r") {
                b"\r\n"
            } else {
                b"\n"
            },
            ..Self::default()
        };
        let (mut length, mut headers) = (first.len(), Vec::<(String, String)>::new());
        for line in lines.take_while(|_| padding.trim_ascii().is_empty()) {
            length += line.len();
            head.is_plain &= line.ends_with(head.line_end);
            let line = bytes_as_text(line.strip_suffix(b"\n")?.trim_suffix(b"\r"));
            if line.is_empty() {
                return Some((head.with(headers), length));
            } else if line.starts_with([' ', '\t']) {
                headers.last_mut()?.1 += &line;
            } else {
                let (name, value) = line.split_once(':')?;
                let is_token = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
                name.bytes().all(is_token).then_some(())?;
                headers.push((name.to_ascii_lowercase(), value.trim_ascii().into()));
            }
        }
        None
    }

    fn with(mut self, headers: Vec<(String, String)>) -> Self {
        const DISPOSITION: &str = "content-disposition";
        let mut dispositions = 0;
        for (header, value) in headers {
            if header != DISPOSITION {
                self.headers.push((header, value));
                continue;
            }
            dispositions += 1;
            let kind = value.split(';').next().unwrap_or_default().trim_ascii();
            let mut others = Vec::new();
            if !["form-data", "attachment", "inline", "file"].contains(&&*kind.to_ascii_lowercase())
            {
                others.push(kind.to_owned());
            }
            for (option, text) in options(&value) {
                match option.to_ascii_lowercase().as_str() {
                    "name" if self.name.is_none() => {
                        // Servers differ in what they take for a quote or an escape.
                        self.is_plain &= !text.contains(['"', '\\']) && !text.starts_with('\'');
                        self.name = Some(text.into());
                    }
                    "filename" => self.file_names.push(text.into()),
                    "filename*" => {
                        let is_label = |label: &str| routine::is_routine("content-language", label);
                        self.file_names
                            .push(match text.splitn(3, '\'').collect::<Vec<_>>()[..] {
                                [charset, language, name]
                                    if is_label(charset) && is_label(language) =>
                                {
                                    name.into()
                                }
                                _ => text.into(),
                            });
                    }
                    "size" if routine::is_routine("content-length", text) => {}
                    date if date.ends_with("-date") && routine::is_routine("date", text) => {}
                    other => {
                        self.is_plain &= !other.starts_with("name");
                        others.push(format!("{option}={text}"));
                    }
                }
            }
            let others = others.into_iter().map(|other| (DISPOSITION.into(), other));
            self.headers.extend(others);
        }
        self.is_plain &= dispositions <= 1;
        self
    }

    pub fn is_file(&self) -> bool {
        self.file_names.iter().any(|name| !name.is_empty())
    }

    /// The first header of this name, or else nothing.
    pub fn header(&self, name: &str) -> &str {
        let found = self.headers.iter().find(|(candidate, _)| candidate == name);
        found.map_or("", |(_, value)| value)
    }
}

/// The head and content of each part of a stored body.
pub fn parts<'a>(body: &'a str, boundary: &str) -> impl Iterator<Item = (Head, &'a str)> + use<'a> {
    let delimiter = format!("--{boundary}");
    let mut rest = body.split_once(&delimiter).map(|(_, rest)| rest);
    let pieces = iter::from_fn(move || {
        let piece = rest?;
        let split = piece.split_once(&delimiter);
        rest = split.map(|(_, rest)| rest);
        Some(split.map_or(piece, |(piece, _)| piece))
    });
    pieces.filter_map(|piece| {
        let (head, length) = Head::parse(piece.as_bytes())?;
        Some((head, piece[length..].trim_suffix('\n').trim_suffix('\r')))
    })
}
