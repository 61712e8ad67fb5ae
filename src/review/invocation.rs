//! How each reviewer is started: read-only, with no earlier conversation and no MCP server.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::prompt::{Subject, prompt};
use super::verdict::Verdict;
use crate::config::{ReviewAgent, ReviewSettings};
use crate::error::{Error, Result};
use crate::process;

/// Set for a reviewer. Hooks that see it must stay silent: the reviewer has no work of its own in the queue.
pub const REVIEWER_MARKER: &str = "ESCLUSA_REVIEW";

/// What a reviewer needs, beyond the gate's environment, to open a keyring or get through a proxy with a password.
const COMMON_ENV: &str = "XDG_RUNTIME_DIR DBUS_SESSION_BUS_ADDRESS HTTP_PROXY HTTPS_PROXY http_proxy https_proxy";

/// One run of a reviewer, to be started in a private checkout of the trusted `stage`.
#[derive(Clone, Debug)]
pub struct Invocation {
    pub argv: Vec<OsString>,
    pub stdin: String,
    /// Files to write first.
    pub files: Vec<(PathBuf, String)>,
}

impl Invocation {
    /// `settings` must come from the trusted `stage`. `scratch` is an absolute directory outside the checkout.
    pub fn new(settings: &ReviewSettings, subject: &Subject<'_>, scratch: &Path) -> Result<Self> {
        let words = |line: &str| line.split_whitespace().map(OsString::from).collect::<Vec<_>>();
        let schema = Verdict::strict_schema().to_string();
        let mut files = Vec::new();
        let (command, last_words) = match (settings.agent, &settings.run) {
            (Some(ReviewAgent::Claude), _) => (
                "claude -p --safe-mode --tools Read,Grep,Glob --strict-mcp-config --permission-mode dontAsk \
                 --no-session-persistence --output-format json --json-schema",
                vec![schema.into()],
            ),
            (Some(ReviewAgent::Codex), _) => {
                let path = scratch.join("verdict.schema.json");
                files.push((path.clone(), schema));
                // The user's settings could name MCP servers, which the sandbox does not confine.
                (
                    "codex exec --sandbox read-only --ephemeral --ignore-user-config --ignore-rules --output-schema",
                    vec![path.into(), "-".into()],
                )
            }
            // Not the `plan` mode: headless, it may go on to carry out its plan. No server has the allowed name.
            (Some(ReviewAgent::Gemini), _) => (
                "gemini --approval-mode default --skip-trust -e none --allowed-mcp-server-names esclusa-none \
                 --output-format json -p",
                vec!["Give your verdict now, as that one JSON object.".into()],
            ),
            (None, Some(run)) => ("", process::shell(run)),
            (None, None) => return Err(Error::new("[review] needs either `agent` or `run`")),
        };
        Ok(Self { argv: [words(command), last_words].concat(), stdin: prompt(settings, subject)?, files })
    }
}

/// The variables that the reviewer takes from the caller. Their values must never be stored.
pub fn pass_env(settings: &ReviewSettings) -> Vec<String> {
    let usual = COMMON_ENV.split_whitespace().chain(settings.agent.map_or("", credentials).split_whitespace());
    usual.map(String::from).chain(settings.pass_env.iter().cloned()).collect()
}

/// Cloud accounts such as Bedrock's open far more than a model, so those are left to `pass_env`.
fn credentials(agent: ReviewAgent) -> &'static str {
    match agent {
        ReviewAgent::Claude => {
            "ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN ANTHROPIC_BASE_URL CLAUDE_CODE_OAUTH_TOKEN CLAUDE_CONFIG_DIR"
        }
        ReviewAgent::Codex => "CODEX_API_KEY CODEX_ACCESS_TOKEN OPENAI_API_KEY CODEX_HOME",
        ReviewAgent::Gemini => {
            "GEMINI_API_KEY GEMINI_CLI_HOME GOOGLE_API_KEY GOOGLE_CLOUD_PROJECT GOOGLE_CLOUD_LOCATION \
             GOOGLE_GENAI_USE_VERTEXAI"
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn invocation(settings: &str) -> Invocation {
        let subject = Subject { title: "Title", messages: &[], diff: b"+added\n" };
        Invocation::new(&toml::from_str(settings).unwrap(), &subject, Path::new("/scratch dir")).unwrap()
    }

    #[test]
    fn presets_are_read_only_and_get_the_change_on_stdin_alone() {
        for (agent, flag, value) in [
            ("claude", "--tools", "Read,Grep,Glob"),
            ("codex", "--sandbox", "read-only"),
            ("gemini", "--approval-mode", "default"),
        ] {
            let run = invocation(&format!("agent = '{agent}'"));
            assert_eq!(run.argv[0], agent);
            assert!(run.argv.windows(2).any(|pair| pair == [flag, value]), "{:?}", run.argv);
            assert!(run.stdin.contains("+added") && !format!("{:?}", run.argv).contains("+added"));
        }
    }

    #[test]
    fn the_schema_is_inline_for_claude_and_a_file_for_codex() {
        let schema = Verdict::strict_schema().to_string();
        assert!(invocation("agent = 'claude'").argv.ends_with(&["--json-schema".into(), schema.clone().into()]));
        let codex = invocation("agent = 'codex'");
        let path = "/scratch dir/verdict.schema.json";
        assert!(codex.argv.ends_with(&["--output-schema".into(), path.into(), "-".into()]));
        assert_eq!(codex.files, [(path.into(), schema)]);
    }

    #[test]
    fn a_reviewer_gets_only_its_own_credentials_and_those_named() {
        let passed: [Vec<_>; 2] = ["run = 'review'\npass_env = ['MY_KEY']", "agent = 'claude'"].map(|settings| {
            pass_env(&toml::from_str(settings).unwrap()).into_iter().filter(|name| name.ends_with("_KEY")).collect()
        });
        assert_eq!(passed, [["MY_KEY"], ["ANTHROPIC_API_KEY"]]);
    }
}
