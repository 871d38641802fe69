//! A small grammar for generating text.
//!
//! `== name` starts a rule with one alternative a line, and `== name words` one whose alternatives
//! are separated by spaces. Lines that start with `# ` are comments. Attacks use every ASCII mark,
//! so the rest of the syntax uses none:
//!
//! | Written | Gives |
//! |---|---|
//! | `«name»` | one alternative of that rule |
//! | `«a¦b¦»` | `a`, `b` or nothing |
//! | `«some:x»`, `«many:x»` | `x` up to 4 times, or up to 12, expanded anew each time |
//! | `«keep:x»`, `«kept»` | `x`, and the same text again within one alternative |
//! | `«function:x»` | what one of the [`functions`] makes of `x` |
//!
//! The grammars are part of the program, and a test expands all of them, so a mistake panics.

use std::collections::BTreeMap;

use rand::prelude::*;

use super::{Random, functions};

pub struct Grammar {
    numbers: BTreeMap<&'static str, usize>,
    /// The alternatives of each rule.
    rules: Vec<Vec<Template<'static>>>,
}

type Template<'a> = Vec<Node<'a>>;

enum Node<'a> {
    Text(&'a str),
    Choice(Vec<Template<'a>>),
    Rule(usize),
    Kept,
    Call(&'a str, Template<'a>),
}

impl Grammar {
    pub fn parse(files: &[&'static str]) -> Self {
        let (mut numbers, mut written) = (BTreeMap::new(), Vec::<Vec<&str>>::new());
        for section in files.iter().flat_map(|file| file.split("\n== ").skip(1)) {
            let mut lines = section.lines();
            let heading = lines.next().unwrap_or_default();
            let lines = lines.filter(|line| !line.is_empty() && !line.starts_with("# "));
            let (name, alternatives) = match heading.strip_suffix(" words") {
                Some(name) => (name, lines.flat_map(str::split_ascii_whitespace).collect()),
                None => (heading, lines.collect()),
            };
            assert!(
                numbers.insert(name, written.len()).is_none(),
                "two rules are named {name}"
            );
            written.push(alternatives);
        }
        let mut grammar = Self {
            numbers,
            rules: Vec::new(),
        };
        let compile = |forms: &Vec<_>| forms.iter().map(|&form| grammar.compile(form)).collect();
        grammar.rules = written.iter().map(compile).collect();
        grammar
    }

    pub fn expand(&self, template: &str, random: &mut Random) -> String {
        self.expand_compiled(&self.compile(template), random)
    }

    fn expand_compiled(&self, template: &Template, random: &mut Random) -> String {
        let mut expansion = Expansion {
            grammar: self,
            random,
            kept: String::new(),
            text: String::new(),
        };
        expansion.append(template);
        expansion.text
    }

    /// One expansion of each alternative of each rule.
    #[cfg(test)]
    pub fn expand_all(&self, random: &mut Random) -> Vec<String> {
        let forms = self.rules.iter().flatten();
        forms
            .map(|form| self.expand_compiled(form, random))
            .collect()
    }

    fn compile<'a>(&self, mut written: &'a str) -> Template<'a> {
        let mut template = Vec::new();
        while let Some((before, after)) = written.split_once('«') {
            let (choices, rest) = choices(after);
            template.push(Node::Text(before));
            template.push(match choices[..] {
                ["kept"] => Node::Kept,
                [only] => match only.split_once(':') {
                    Some((function, argument)) => Node::Call(function, self.compile(argument)),
                    None => Node::Rule(self.number(only)),
                },
                _ => Node::Choice(choices.iter().map(|choice| self.compile(choice)).collect()),
            });
            written = rest;
        }
        template.push(Node::Text(written));
        template
    }

    fn number(&self, rule: &str) -> usize {
        let number = self.numbers.get(rule);
        *number.unwrap_or_else(|| panic!("no rule is named {rule}"))
    }
}

struct Expansion<'a> {
    grammar: &'a Grammar,
    random: &'a mut Random,
    kept: String,
    text: String,
}

impl Expansion<'_> {
    fn append(&mut self, template: &Template) {
        for node in template {
            match node {
                Node::Text(text) => self.text += text,
                Node::Kept => self.text += &self.kept,
                Node::Choice(templates) => self.append_one_of(templates),
                Node::Rule(number) => {
                    let outer = std::mem::take(&mut self.kept);
                    self.append_one_of(&self.grammar.rules[*number]);
                    self.kept = outer;
                }
                Node::Call("some", argument) => self.append_up_to(4, argument),
                Node::Call("many", argument) => self.append_up_to(12, argument),
                Node::Call(function, argument) => {
                    let start = self.text.len();
                    self.append(argument);
                    if *function == "keep" {
                        self.kept = self.text[start..].into();
                    } else {
                        let argument = self.text.split_off(start);
                        self.text += &functions::call(function, &argument, self.random);
                    }
                }
            }
        }
    }

    fn append_one_of(&mut self, templates: &[Template]) {
        let template = &templates[self.random.random_range(0..templates.len())];
        self.append(template);
    }

    fn append_up_to(&mut self, times: usize, template: &Template) {
        for _ in 0..self.random.random_range(1..=times) {
            self.append(template);
        }
    }
}

/// Splits the text after an opening bracket into its choices and what follows the closing one.
fn choices(text: &str) -> (Vec<&str>, &str) {
    let (mut choices, mut start, mut depth) = (Vec::new(), 0, 0);
    for (at, mark) in text.match_indices(['«', '¦', '»']) {
        match (mark, depth) {
            ("«", _) => depth += 1,
            (_, 0) => {
                choices.push(&text[start..at]);
                start = at + mark.len();
                if mark == "»" {
                    return (choices, &text[start..]);
                }
            }
            ("»", _) => depth -= 1,
            _ => {}
        }
    }
    panic!("a bracket is not closed in {text}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_within_a_form_does_not_change_what_the_form_has_kept() {
        let grammar = Grammar::parse(&["\n== inner\n«keep:b»«kept»"]);
        let random = &mut Random::seed_from_u64(0);
        assert_eq!(grammar.expand("«keep:a»«inner»«kept»", random), "abba");
    }
}
