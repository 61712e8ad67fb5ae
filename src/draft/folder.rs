//! One folder of the project, as one preset sees it: answers its conditions and fills in its words.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use serde_json::Value;

use super::Project;
use super::condition::{Condition, Question};
use super::preset::Preset;
use crate::config::Globs;
use crate::text;

/// Reading a file may cost a call to git, and a pattern may match thousands.
const MOST_FILES_SEARCHED: usize = 200;

pub struct Folder<'a> {
    pub project: &'a dyn Project,
    pub preset: &'a Preset,
    /// Empty for the top, or else ending in a slash.
    pub prefix: &'a str,
    files: Vec<&'a str>,
    texts: RefCell<HashMap<String, Rc<str>>>,
}

impl<'a> Folder<'a> {
    pub fn new(project: &'a dyn Project, preset: &'a Preset, prefix: &'a str) -> Self {
        let files = project.files().iter().filter_map(|path| path.strip_prefix(prefix)).collect();
        Self { project, preset, prefix, files, texts: RefCell::default() }
    }

    pub fn holds(&self, conditions: &[Condition]) -> bool {
        conditions.iter().all(|any| any.0.iter().any(|(wanted, question)| self.answer(question) == *wanted))
    }

    fn answer(&self, question: &Question) -> bool {
        match question {
            Question::File(glob) => self.files.iter().any(|path| glob.is_match(path)),
            Question::Text(glob, needle) => {
                let mut matching = self.files.iter().filter(|path| glob.is_match(path)).take(MOST_FILES_SEARCHED);
                matching.any(|path| self.text(path).lines().any(|line| has_in_order(line, needle)))
            }
            Question::Key { file, path, value } => {
                let document = self.document(file);
                let found = path.iter().try_fold(&document, |table, key| table.get(key));
                found.is_some_and(|found| value.as_deref().is_none_or(|value| found == value))
            }
            Question::Tool(name) => self.project.has_tool(name),
            Question::Fact(name) => self.holds(&self.preset.facts[name]),
        }
    }

    /// Replaces each `{{word}}`.
    pub fn fill(&self, template: &str) -> String {
        let Some((before, (word, after))) =
            template.split_once("{{").and_then(|(before, rest)| Some((before, rest.split_once("}}")?)))
        else {
            return template.to_owned();
        };
        let choice = self.preset.words[word].iter().find(|choice| self.holds(&choice.when));
        format!("{before}{}{}", choice.map(|choice| self.fill(&choice.is)).unwrap_or_default(), self.fill(after))
    }

    pub fn tracks(&self, pattern: &str) -> bool {
        let globs = Globs::known(&[pattern]);
        self.files.iter().any(|path| globs.covers(path))
    }

    /// A JSON or TOML file. One that is missing or broken has no keys.
    pub fn document(&self, file: &str) -> Value {
        let source = self.text(file);
        if file.ends_with(".toml") {
            toml::from_str(&source).unwrap_or_default()
        } else {
            serde_json::from_str(&source).unwrap_or_default()
        }
    }

    fn text(&self, file: &str) -> Rc<str> {
        let read = || {
            let source = read(self.project, &format!("{}{file}", self.prefix));
            if file.contains(".xml") { without_xml_comments(&source).into() } else { source.into() }
        };
        self.texts.borrow_mut().entry(file.to_owned()).or_insert_with(read).clone()
    }
}

/// A file's text without BOM or CRLF; empty if there is none.
pub fn read(project: &dyn Project, path: &str) -> String {
    text::decode(project.read(path).unwrap_or_default().as_bytes())
}

fn has_in_order(line: &str, needle: &str) -> bool {
    needle.split('*').try_fold(line, |rest, piece| Some(rest.split_once(piece)?.1)).is_some()
}

fn without_xml_comments(source: &str) -> String {
    let mut pieces = source.split("<!--");
    let start = pieces.next();
    start.into_iter().chain(pieces.filter_map(|piece| Some(piece.split_once("-->")?.1))).collect()
}
