//! What an admin has cleared, and how it is written.

use std::fmt;
use std::str::FromStr;

use regex::Regex;
use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Serialize};
use serde_json::json;

/// Something that is not judged: all requests under a path, or one parameter of them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Exclusion {
    /// A path, with everything below it: `/editor` covers `/editor/1` but not `/editors`. A `*`
    /// stands for any text within one segment, as in `/teams/*/wiki`.
    #[schemars(length(max = 512), transform = &Self::PATH)]
    pub path: String,
    /// A field of the query or body as a verdict names it, or `header:` or `cookie:` and a name.
    /// A `*` stands for any text. Without a parameter, the whole request is excluded.
    #[schemars(length(min = 1, max = 256), transform = &Self::PARAMETER)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parameter: Option<String>,
    /// Only on this host, with any port unless one is given. A `*` stands for any text.
    #[schemars(length(max = 253), transform = &Self::HOST)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    /// Only for these methods.
    #[schemars(length(max = 16), inner(length(max = 32), regex(pattern = Self::METHOD.required)))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub methods: Vec<String>,
}

/// What a field must look like to match any request. Flags and the API server check the same.
pub struct Syntax {
    required: &'static str,
    refused: Option<&'static str>,
    pub message: &'static str,
}

impl Syntax {
    pub fn allows(&self, text: &str) -> bool {
        let matches = |pattern| {
            Regex::new(pattern)
                .expect("the pattern is valid")
                .is_match(text)
        };
        matches(self.required) && !self.refused.is_some_and(matches)
    }

    pub fn cel(&self) -> String {
        let refused = self
            .refused
            .map(|pattern| format!(" && !self.matches(r'{pattern}')"));
        format!(
            "self.matches(r'{}'){}",
            self.required,
            refused.unwrap_or_default()
        )
    }
}

impl schemars::transform::Transform for &Syntax {
    fn transform(&mut self, schema: &mut Schema) {
        let rules = json!([{"rule": self.cel(), "message": self.message}]);
        schema.insert("x-kubernetes-validations".into(), rules);
    }
}

impl Exclusion {
    pub const PATH: Syntax = Syntax {
        required: r"^/[^?#{}<>^|\\\s]*$",
        refused: Some(r"^//|/[:\[]|/\.\.?(/|$)|\.[*+](/|$)|\(\.|\*\*|\$$"),
        message: "write the path as clients send it, with * for a segment that varies, as in \
                  /teams/*/wiki; {id}, :id, **, dot segments and regular expressions never match",
    };
    pub const PARAMETER: Syntax = Syntax {
        required: r"^[^=&{}]+$",
        refused: Some(
            r"^(header|cookie):(\s|$)|^header:.*\s|^(Header|HEADER|Cookie|COOKIE):|^header:[Cc]ookie$",
        ),
        message: "give one name without a value, as in text, rows.*.html, header:Referer or cookie:prefs",
    };
    pub const HOST: Syntax = Syntax {
        required: r"^([\w*.-]+|\[[0-9A-Fa-f:.]+\])(:[0-9]+)?$",
        refused: None,
        message: "give a host without a scheme or a path, as in shop.example or *.shop.example",
    };
    pub const METHOD: Syntax = Syntax {
        required: "^[A-Z][A-Z-]*$",
        refused: None,
        message: "give methods in upper case, as in POST",
    };
    pub const SYNTAX: [&Syntax; 3] = [&Self::PATH, &Self::PARAMETER, &Self::HOST];

    /// Refuses an exclusion that can never match.
    pub fn check(&self) -> Result<(), &'static str> {
        let fields = std::iter::once((&Self::PATH, &self.path))
            .chain(self.parameter.iter().map(|name| (&Self::PARAMETER, name)))
            .chain(self.host.iter().map(|host| (&Self::HOST, host)))
            .chain(self.methods.iter().map(|method| (&Self::METHOD, method)));
        let mut mistakes = fields.filter(|(syntax, text)| !syntax.allows(text));
        mistakes
            .next()
            .map_or(Ok(()), |(syntax, _)| Err(syntax.message))
    }
}

/// `[METHOD,METHOD ][HOST]PATH[?PARAMETER]`
impl FromStr for Exclusion {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXAMPLES: &str =
            "give a path, as in /editor, /?comment or 'POST shop.example/wiki?page'";
        let (before, rest) = text.split_at(text.find('/').ok_or(EXAMPLES)?);
        let (methods, host) = before.rsplit_once(' ').unwrap_or(("", before));
        // `editor/posts` is a path without its slash sooner than a host.
        if !host.is_empty() && !host.contains(['.', ':', '*']) && host != "localhost" {
            return Err(
                "start the path with /, or end a host that has no dot with a colon, as in shop:/editor",
            );
        }
        let (path, parameter) = rest
            .split_once('?')
            .map_or((rest, None), |(path, name)| (path, Some(name)));
        let exclusion = Self {
            path: path.into(),
            parameter: parameter.map(String::from),
            host: (!host.is_empty()).then(|| host.trim_suffix(':').into()),
            methods: methods
                .split([',', ' '])
                .filter(|method| !method.is_empty())
                .map(String::from)
                .collect(),
        };
        exclusion.check().map(|()| exclusion)
    }
}

impl fmt::Display for Exclusion {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.methods.is_empty() {
            write!(formatter, "{} ", self.methods.join(","))?;
        }
        if let Some(host) = &self.host {
            let is_bare = !host.contains(['.', ':', '*']);
            write!(formatter, "{host}{}", if is_bare { ":" } else { "" })?;
        }
        formatter.write_str(&self.path)?;
        self.parameter
            .iter()
            .try_for_each(|name| write!(formatter, "?{name}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_exclusion_that_can_never_match_is_refused() {
        for text in [
            "/teams/{id}",
            "/:id",
            "/a/<id>",
            "/a/[id]",
            "/api/.*",
            "/api/(.+)",
            "^/api",
            "/api$",
            "/a/**/b",
            "/a/../b",
            "/a b",
            "/a#b",
            "editor",
            "editor/posts",
            "https://shop.example/a",
            "post /a",
            "/a?",
            "/a?b=1",
            "/a?b&c",
            "/?header:",
            "/?Cookie:a",
            "/?header:Cookie",
            "/?header: Referer",
        ] {
            assert!(text.parse::<Exclusion>().is_err(), "{text}");
        }
        for text in [
            "/",
            "/*",
            "/odata/$batch",
            "/v1/a:publish",
            "/Items(1)",
            "/.well-known",
            "/files/*.json",
            "/?user[name]",
            "/?form:text",
            "/?cookie:_ga*",
            "shop:/a",
            "[::1]:80/a",
            "PUT /a",
            "POST,PUT *.example/a/*?b.*",
        ] {
            assert_eq!(text.parse::<Exclusion>().unwrap().to_string(), text);
        }
    }
}
