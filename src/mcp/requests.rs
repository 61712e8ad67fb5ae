//! The tools' arguments. Their comments are what an agent reads.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

/// A proposal's number or branch.
#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
pub enum Name {
    Number(u64),
    Branch(String),
}

impl Name {
    pub fn word(&self) -> String {
        match self {
            Self::Number(number) => number.to_string(),
            Self::Branch(branch) => branch.clone(),
        }
    }
}

/// Each request has a `worktree`, since a server does not follow its agent from folder to folder.
macro_rules! requests {
    ($($name:ident { $($fields:tt)* })*) => {$(
        #[derive(Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub struct $name {
            /// The absolute path of the worktree that you work in. Default: the folder where the server started.
            pub worktree: Option<PathBuf>,
            $($fields)*
        }
    )*};
}

requests! {
    Start {
        /// Names the folder, and the branch agent/NAME.
        pub name: String,
        /// When to answer `waiting`. Default and most: 45.
        pub timeout_seconds: Option<u64>,
    }
    Check {
        /// Leave out the steps marked slow.
        #[serde(default)]
        pub quick: bool,
        /// Run only these steps, and those that they need.
        #[serde(default)]
        pub only: Vec<String>,
        /// Leave out these steps.
        #[serde(default)]
        pub skip: Vec<String>,
        /// When to answer `waiting`. Default and most: 45.
        pub timeout_seconds: Option<u64>,
    }
    Propose {
        /// Default: the commit's subject.
        pub title: Option<String>,
        /// A branch or commit. Default: the worktree's HEAD.
        pub revision: Option<String>,
    }
    Wait {
        /// Default: the worktree's latest proposal, or else all open ones.
        pub id: Option<Name>,
        /// When to answer `waiting`. Default and most: 45.
        pub timeout_seconds: Option<u64>,
    }
    Status {}
    Proposal {
        pub id: Name,
    }
    Logs {
        pub id: Name,
        /// Only this step's log.
        pub step: Option<String>,
    }
    Update {
        /// Merge main instead of stage.
        #[serde(default)]
        pub main: bool,
    }
}
