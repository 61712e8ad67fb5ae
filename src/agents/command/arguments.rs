//! Sorts a git subcommand's words into options and operands.

pub(super) struct Arguments<'a> {
    /// Names without dashes, each with its value if it took one.
    options: Vec<(&'a str, Option<&'a str>)>,
    pub operands: Vec<&'a str>,
    /// How many of the operands came after `--`.
    pub after_dashes: usize,
}

impl<'a> Arguments<'a> {
    /// `valued` names the options that take a value, separated by spaces and without dashes.
    pub fn parse(words: &'a [String], valued: &str) -> Self {
        let takes_value = |name: &str| valued.split(' ').any(|valued| valued == name);
        let mut parsed = Self { options: Vec::new(), operands: Vec::new(), after_dashes: 0 };
        let mut words = words.iter().map(String::as_str);
        while let Some(word) = words.next() {
            if word == "--" {
                parsed.after_dashes = words.len();
                parsed.operands.extend(&mut words);
            } else if let Some(long) = word.strip_prefix("--") {
                parsed.options.push(match long.split_once('=') {
                    Some((name, value)) => (name, Some(value)),
                    None => (long, if takes_value(long) { words.next() } else { None }),
                });
            } else if let Some(letters) = word.strip_prefix('-').filter(|letters| !letters.is_empty()) {
                for (at, letter) in letters.char_indices() {
                    let (name, rest) = letters[at..].split_at(letter.len_utf8());
                    if takes_value(name) {
                        parsed.options.push((name, if rest.is_empty() { words.next() } else { Some(rest) }));
                        break;
                    }
                    parsed.options.push((name, None));
                }
            } else {
                parsed.operands.push(word);
            }
        }
        parsed
    }

    pub fn has(&self, names: &[&str]) -> bool {
        self.options.iter().any(|(name, _)| names.contains(name))
    }

    pub fn value(&self, names: &[&str]) -> Option<&'a str> {
        self.options.iter().rev().find(|(name, _)| names.contains(name))?.1
    }
}
