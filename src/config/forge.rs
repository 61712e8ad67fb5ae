//! The `[forge]` table.

use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

/// Every variable that may hold a forge's token, for whoever must keep them from a step.
pub const TOKEN_VARIABLES: [&str; 6] =
    ["GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN", "GITEA_TOKEN", "FORGEJO_TOKEN"];

/// Where CIs keep what they run. With a `ci` step, these belong to the gate.
pub const WORKFLOWS: [&str; 16] = [
    ".github/workflows",
    ".github/actions",
    ".gitea/workflows",
    ".gitea/actions",
    ".forgejo/workflows",
    ".forgejo/actions",
    ".woodpecker",
    ".woodpecker.yml",
    ".woodpecker.yaml",
    ".drone.yml",
    ".circleci",
    ".buildkite",
    "Jenkinsfile",
    ".travis.yml",
    "azure-pipelines.yml",
    ".gitlab-ci.yml",
];

/// The forge behind `remote`, where its URL does not tell.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ForgeSettings {
    /// Candidates on the CI at once. Default: 16.
    pub at_once: Option<usize>,
    /// The forge's software. Needed for a self-hosted forge.
    pub kind: Option<ForgeKind>,
    /// The forge's home page, such as `https://example.com:3000/git`. It gets a token only on the remote's own host.
    pub url: Option<String>,
    /// The repository, as `owner/name`. Default: the end of the remote's URL.
    pub repository: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ForgeKind {
    /// GitHub, or GitHub Enterprise.
    GitHub,
    Gitea,
    Forgejo,
}

impl ForgeSettings {
    pub fn at_once(&self) -> usize {
        self.at_once.unwrap_or(16)
    }

    /// `url`, checked. The complaint does not repeat it, since it may hold a password.
    pub fn home_page(&self) -> Result<Option<Url>, &'static str> {
        let Some(text) = &self.url else { return Ok(None) };
        let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or("`url` must be a web address, such as \"https://git.example.com\"")?;
        if !url.username().is_empty() || url.password().is_some() || url.query().is_some() || url.fragment().is_some() {
            return Err("`url` takes no user, password, query or fragment; tokens come from the environment");
        }
        Ok(Some(url))
    }

    /// `repository`, checked and split.
    pub fn owner_and_name(&self) -> Result<Option<(&str, &str)>, &'static str> {
        let Some(text) = &self.repository else { return Ok(None) };
        let parts = text.split_once('/').filter(|(owner, name)| is_forge_name(owner) && is_forge_name(name));
        parts.map(Some).ok_or("`repository` must have the form \"owner/name\"")
    }

    pub(super) fn problem(&self) -> Option<String> {
        let at_once = (self.at_once == Some(0)).then_some("`at_once` must be at least 1");
        at_once.or(self.home_page().err()).or(self.owner_and_name().err()).map(str::to_owned)
    }
}

/// Whether a forge could give this name to an owner or a repository. Such a name is safe in a URL's path.
pub fn is_forge_name(name: &str) -> bool {
    !matches!(name, "" | "." | "..") && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn problem(table: &str) -> Option<String> {
        toml::from_str::<ForgeSettings>(table).unwrap().problem()
    }

    #[test]
    fn a_full_table_is_accepted() {
        assert_eq!(problem("kind = 'github'\nurl = 'https://example.com:8443/git'\nrepository = 'a-b/c.d'"), None);
    }

    #[test]
    fn bad_values_name_their_key() {
        for (key, value) in [
            ("at_once", "0"),
            ("url", "'example.com'"),
            ("url", "'ssh://example.com'"),
            ("url", "'https://user:s3cret@example.com'"),
            ("url", "'https://example.com/?token=s3cret'"),
            ("repository", "'name'"),
            ("repository", "'a/b/c'"),
            ("repository", "'../b'"),
        ] {
            let problem = problem(&format!("{key} = {value}")).unwrap();
            assert!(problem.contains(key) && !problem.contains("s3cret"), "{problem}");
        }
    }
}
