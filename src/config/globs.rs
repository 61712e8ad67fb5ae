//! Path patterns, matched the way people expect from `.gitignore`.

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Path patterns. One without a slash matches at any depth; a folder covers all that is in it.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Vec<String>", into = "Vec<String>")]
#[schemars(with = "Vec<String>")]
pub struct Globs {
    patterns: Vec<String>,
    itself: GlobSet,
    /// For each pattern, the text before its first wildcard.
    stems: Vec<String>,
}

impl Globs {
    /// For patterns written in the source.
    pub fn known(patterns: &[&str]) -> Self {
        Self::try_from(patterns.iter().map(ToString::to_string).collect::<Vec<_>>())
            .expect("built-in patterns are valid")
    }

    pub fn is_empty(&self) -> bool {
        self.patterns.is_empty()
    }

    pub fn patterns(&self) -> &[String] {
        &self.patterns
    }

    /// Whether a pattern names this very path.
    pub fn names(&self, path: &str) -> bool {
        self.itself.is_match(path)
    }

    /// Whether anything in this folder could be covered.
    pub fn may_be_under(&self, folder: &str) -> bool {
        self.stems.iter().any(|stem| stem.starts_with(folder) || folder.starts_with(stem.as_str()))
    }

    /// Whether a pattern names this path or a folder above it.
    pub fn covers(&self, path: &str) -> bool {
        !self.is_empty() && (self.names(path) || path.match_indices('/').any(|(end, _)| self.names(&path[..end])))
    }
}

impl TryFrom<Vec<String>> for Globs {
    type Error = String;

    fn try_from(patterns: Vec<String>) -> Result<Self, String> {
        let (mut set, mut stems) = (GlobSetBuilder::new(), Vec::new());
        for pattern in &patterns {
            if pattern.is_empty() || pattern.starts_with('!') || pattern.split('/').any(|part| part == "..") {
                return Err(format!(
                    "{pattern:?} is not a path pattern inside the repository (`!` and `..` are not allowed)"
                ));
            }
            if pattern.contains('\\') {
                return Err(format!("{pattern:?} has a backslash; separate folders with `/`"));
            }
            let trimmed = pattern.trim_end_matches('/');
            let full = match trimmed.trim_start_matches("./").trim_start_matches('/') {
                "" | "." => "**".to_owned(),
                relative if trimmed.contains('/') => relative.to_owned(),
                name => format!("**/{name}"),
            };
            stems.extend(full.split(['*', '?', '[', '{']).next().map(str::to_owned));
            set.add(GlobBuilder::new(&full).literal_separator(true).build().map_err(|error| error.to_string())?);
        }
        Ok(Self { itself: set.build().map_err(|error| error.to_string())?, patterns, stems })
    }
}

impl From<Globs> for Vec<String> {
    fn from(globs: Globs) -> Self {
        globs.patterns
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_like_gitignore() {
        let globs = Globs::known(&["package*.json", "resources/**", "./web/", "src/*.rs"]);
        for path in ["package.json", "app/package-lock.json", "resources/js/a.js", "web/a/b", "src/a.rs"] {
            assert!(globs.covers(path), "{path}");
        }
        for path in ["app/resources/a.js", "app/web/a", "src/deep/a.rs", "webs"] {
            assert!(!globs.covers(path), "{path}");
        }
    }
}
