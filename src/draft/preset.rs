//! The format of the files in `presets/`.
//!
//! Every entry may have `when`, a list of [`Condition`]s that must all hold. `{{name}}` in a text stands for a word
//! from `[words]`. Paths are relative to the folder that holds the preset's marker.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use super::condition::Condition;

/// In the order of their setup: a Laravel front end imports from `vendor`, so PHP is before Node.
pub static PRESETS: LazyLock<[Preset; 5]> = LazyLock::new(|| {
    [
        include_str!("presets/rust.toml"),
        include_str!("presets/go.toml"),
        include_str!("presets/python.toml"),
        include_str!("presets/php.toml"),
        include_str!("presets/node.toml"),
    ]
    .map(|source| toml::from_str(source).expect("built-in presets are valid"))
});

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Preset {
    /// Tells its steps from those of other ecosystems.
    pub id: String,
    pub title: String,
    /// Files that make a folder a project.
    pub markers: Vec<String>,
    /// Files that show that a project inside another is not covered by it.
    pub standalone: Vec<String>,
    /// The program that nothing works without.
    pub tool: String,
    /// Programs that an adopted gate would run its tests with.
    pub runners: Vec<String>,
    /// A file to source so that an adopted gate finds the slot's own tools.
    pub activate: Option<String>,
    /// Named lists of conditions.
    pub facts: BTreeMap<String, Vec<Condition>>,
    /// A word is its first choice that holds, or empty.
    pub words: BTreeMap<String, Vec<Choice>>,
    pub env: Vec<EnvRule>,
    pub setup: Vec<SetupRule>,
    /// Of several with one name, the first that applies is drafted.
    pub step: Vec<StepRule>,
    pub note: Vec<Choice>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Choice {
    #[serde(default)]
    pub when: Vec<Condition>,
    pub is: String,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct EnvRule {
    pub when: Vec<Condition>,
    pub name: String,
    pub value: String,
    pub comment: String,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct SetupRule {
    pub when: Vec<Condition>,
    pub run: String,
    pub paths: Vec<String>,
    /// Rarer inputs, listed only where the project has them.
    pub paths_if_tracked: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct StepRule {
    pub when: Vec<Condition>,
    pub name: String,
    pub comment: String,
    /// Scripts of `package.json`. The first that only checks is `{{script}}`; without one the rule does not apply.
    pub scripts: Vec<String>,
    /// A program that setup does not install. Without it the step is left out, with a note.
    pub tool: Option<String>,
    pub run: String,
    pub role: Role,
    pub paths: Vec<String>,
    /// Steps of the same folder, as `preset:step`. One that was not drafted is dropped.
    pub needs: Vec<String>,
    pub parallel: bool,
    pub max_age: Option<String>,
    pub junit: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    /// May be switched off if the untouched project fails it.
    #[default]
    Optional,
    Tests,
    /// Drafted only if the gate would otherwise be empty.
    LastResort,
}
