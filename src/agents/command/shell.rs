//! Splits a shell line into its simple commands. Quotes are removed; expansions stay as written.
//!
//! `shlex` splits words only: it knows no operators, substitutions or here-documents.

use std::mem::take;

/// Deeper nesting than this is not read, so that no input can overflow the stack.
pub(super) const MAX_DEPTH: usize = 32;

#[derive(Debug)]
pub(super) enum Item {
    /// `input` is its here-document or here-string.
    Command { words: Vec<String>, input: String },
    /// Parentheses or a substitution: a `cd` inside does not outlast it.
    Subshell(Vec<Item>),
}

pub(super) fn parse(line: &str) -> Vec<Item> {
    Reader { rest: line, depth: 0 }.list(None)
}

struct Reader<'a> {
    rest: &'a str,
    depth: usize,
}

/// A here-document whose body starts after the current line.
struct Document {
    delimiter: String,
    strips_tabs: bool,
    /// Which of the list's commands reads it.
    command: usize,
}

impl Reader<'_> {
    fn list(&mut self, closer: Option<char>) -> Vec<Item> {
        let (mut items, mut words, mut input) = (Vec::new(), Vec::new(), String::new());
        let (mut documents, mut commands) = (Vec::new(), 0);
        loop {
            self.rest = self.rest.trim_start_matches([' ', '\t', '\r']);
            if self.eat("\\\n") {
                continue;
            }
            match self.peek() {
                Some('#') => self.rest = &self.rest[self.rest.find('\n').unwrap_or(self.rest.len())..],
                _ if self.eat("<<<") => input = self.operand(closer, &mut items),
                _ if self.eat("<<") => {
                    let strips_tabs = self.eat("-");
                    let delimiter = self.operand(closer, &mut items);
                    documents.push(Document { delimiter, strips_tabs, command: commands });
                }
                _ if self.eat("<(") || self.eat(">(") => self.subshell(')', &mut items),
                _ if self.rest.starts_with(['<', '>']) || self.eat("&>") => {
                    self.rest = self.rest.trim_start_matches(['<', '>']);
                    let _ = self.eat("&") || self.eat("|");
                    self.operand(closer, &mut items);
                }
                Some(c) if !ends_word(c, closer) => {
                    let word = self.word(closer, &mut items);
                    let is_descriptor = self.rest.starts_with(['<', '>']) && word.parse::<u8>().is_ok();
                    if !is_descriptor {
                        words.push(word);
                    }
                }
                _ => {
                    items.push(Item::Command { words: take(&mut words), input: take(&mut input) });
                    commands += 1;
                    match self.next() {
                        None => return items,
                        end if end == closer => return items,
                        // Arithmetic, where `<<` is a shift.
                        Some('(') if self.rest.starts_with('(') && self.skip_arithmetic() => {}
                        Some('(') => self.subshell(')', &mut items),
                        Some('\n') => {
                            for document in take(&mut documents) {
                                self.read_document(&document, commands, &mut items);
                            }
                        }
                        Some(_) => {}
                    }
                }
            }
        }
    }

    fn subshell(&mut self, closer: char, items: &mut Vec<Item>) {
        if self.depth == MAX_DEPTH {
            self.rest = "";
            return;
        }
        self.depth += 1;
        items.push(Item::Subshell(self.list(Some(closer))));
        self.depth -= 1;
    }

    fn skip_arithmetic(&mut self) -> bool {
        let after = self.rest[1..].split_once(['(', ')']).map(|(sum, _)| &self.rest[1 + sum.len()..]);
        after.and_then(|after| after.strip_prefix("))")).map(|rest| self.rest = rest).is_some()
    }

    fn read_document(&mut self, document: &Document, commands: usize, items: &mut [Item]) {
        let mut body = String::new();
        while !self.rest.is_empty() {
            let (line, rest) = self.rest.split_once('\n').unwrap_or((self.rest, ""));
            self.rest = rest;
            let line = if document.strips_tabs { line.trim_start_matches('\t') } else { line };
            if line.trim_end_matches('\r') == document.delimiter {
                break;
            }
            body.extend([line, "\n"]);
        }
        let mut newest_first = items.iter_mut().rev().filter(|item| matches!(item, Item::Command { .. }));
        if let Some(Item::Command { input, .. }) = newest_first.nth(commands - 1 - document.command) {
            *input = body;
        }
    }

    fn operand(&mut self, closer: Option<char>, items: &mut Vec<Item>) -> String {
        self.rest = self.rest.trim_start_matches([' ', '\t']);
        self.word(closer, items)
    }

    /// Commands substituted into the word are added to `items`.
    fn word(&mut self, closer: Option<char>, items: &mut Vec<Item>) -> String {
        let mut word = String::new();
        let mut quoted = false;
        while let Some(c) = self.peek().filter(|&c| quoted || !ends_word(c, closer)) {
            let start = self.rest;
            self.next();
            match c {
                '"' => quoted = !quoted,
                '\'' if !quoted => {
                    let (literal, rest) = self.rest.split_once('\'').unwrap_or((self.rest, ""));
                    word += literal;
                    self.rest = rest;
                }
                '$' if !quoted && self.eat("'") => self.escaped_string(&mut word),
                '\\' => match self.next() {
                    Some('\n') | None => {}
                    Some(c) if quoted && !"\"\\$`".contains(c) => word.extend(['\\', c]),
                    Some(c) => word.push(c),
                },
                '$' | '`' => {
                    if c == '`' {
                        self.subshell('`', items);
                    } else if self.eat("(") && !(self.rest.starts_with('(') && self.skip_arithmetic()) {
                        self.subshell(')', items);
                    }
                    word += &start[..start.len() - self.rest.len()];
                }
                c => word.push(c),
            }
        }
        word
    }

    /// The rest of a `$'…'` string.
    fn escaped_string(&mut self, word: &mut String) {
        while let Some(c) = self.next().filter(|&c| c != '\'') {
            word.extend(if c == '\\' { self.next().map(|c| if c == 'n' { '\n' } else { c }) } else { Some(c) });
        }
    }

    fn peek(&self) -> Option<char> {
        self.rest.chars().next()
    }

    fn next(&mut self) -> Option<char> {
        let c = self.peek()?;
        self.rest = &self.rest[c.len_utf8()..];
        Some(c)
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }
}

fn ends_word(c: char, closer: Option<char>) -> bool {
    matches!(c, ' ' | '\t' | '\r' | '\n' | ';' | '&' | '|' | '(' | ')' | '<' | '>') || Some(c) == closer
}
