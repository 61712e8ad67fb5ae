//! What esclusa last saw of the person's environment. Steps get this, whoever started the conductor.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Store;
use super::files::{self, Durability};
use crate::error::Result;

const FILE: &str = "machine.json";

/// Variables that say where tools, their data and the trusted certificates are. None holds a secret.
const REMEMBERED: &str = "PATH HOME USER LOGNAME TMPDIR XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME \
    CARGO_HOME RUSTUP_HOME GOPATH GOROOT JAVA_HOME PYENV_ROOT NVM_DIR VOLTA_HOME ASDF_DATA_DIR MISE_DATA_DIR \
    SDKROOT DEVELOPER_DIR SSL_CERT_FILE SSL_CERT_DIR CURL_CA_BUNDLE REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS PIP_CERT \
    GIT_SSL_CAINFO CARGO_HTTP_CAINFO NIX_SSL_CERT_FILE HTTP_PROXY HTTPS_PROXY NO_PROXY http_proxy https_proxy no_proxy";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Machine {
    pub variables: BTreeMap<String, String>,
    /// The committer of landings that no person approved.
    pub identity: String,
    /// The primary checkout, for layouts in which git cannot tell.
    pub primary: Option<String>,
}

impl Machine {
    pub fn variables_of_this_process() -> BTreeMap<String, String> {
        let value = |name: &str| Some((name.to_owned(), std::env::var(name).ok()?));
        // A proxy's address can carry a password.
        let is_harmless =
            |(name, value): &(String, String)| !(name.to_lowercase().ends_with("proxy") && value.contains('@'));
        REMEMBERED.split_whitespace().filter_map(value).filter(is_harmless).collect()
    }

    /// The folder that holds the caches of all repositories.
    pub fn cache_root(&self) -> PathBuf {
        let absolute = |name: &str| self.variables.get(name).map(Path::new).filter(|path| path.is_absolute());
        let usual = if cfg!(target_os = "macos") { "Library/Caches" } else { ".cache" };
        let root = absolute("XDG_CACHE_HOME").map(Path::to_owned).or_else(|| Some(absolute("HOME")?.join(usual)));
        root.unwrap_or_else(|| std::env::home_dir().unwrap_or_default().join(usual)).join("esclusa")
    }
}

impl Store {
    pub fn machine(&self) -> Result<Machine> {
        files::read_json(&self.path(FILE))?.ok_or_else(|| files::damaged(&self.path(FILE), "it is missing"))
    }

    pub fn remember_machine(&self, machine: &Machine) -> Result<()> {
        files::write_json(&self.path(FILE), machine, Durability::Synced)
    }
}
