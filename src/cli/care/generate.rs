//! Files for other tools, made from the definitions of the commands and the settings.

use std::path::PathBuf;

use clap::CommandFactory;
use clap_complete::env::Shells;
use serde_json::json;

use crate::cli::{Cli, Context, console, names};
use crate::config::Config;
use crate::error::{Context as _, Error, Exit, Result};
use crate::text;

/// Print the script that makes a shell complete commands and open proposals
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  source <(esclusa completions bash)    # in ~/.bashrc\n  \
    source <(esclusa completions zsh)     # in ~/.zshrc, after compinit\n  \
    esclusa completions fish | source     # in ~/.config/fish/config.fish")]
pub struct Completions {
    /// Whose script to print
    #[arg(value_parser = ["bash", "zsh", "fish", "elvish", "powershell"])]
    shell: String,
}

/// Print the manual page, or write the pages of all commands
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  esclusa man approve | man -l -\n  esclusa man --into ~/.local/share/man/man1")]
pub struct Man {
    /// The command whose page to print
    #[arg(conflicts_with = "into")]
    command: Option<String>,
    /// Write every page into this folder
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    into: Option<PathBuf>,
}

/// Print the JSON Schema of esclusa.toml, for editors
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  esclusa schema > esclusa.schema.json")]
pub struct Schema {}

impl Completions {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        let (shells, mut script) = (Shells::builtins(), Vec::new());
        let shell = shells.completer(&self.shell).expect("only built-in shells are offered");
        let written = shell.write_registration(names::COMPLETE, "esclusa", "esclusa", "esclusa", &mut script);
        written.context("could not make the script")?;
        let script = String::from_utf8_lossy(&script);
        context.answer(&json!({"script": script}), || console::say(&script));
        Ok(Exit::Done)
    }
}

impl Man {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        let mut root = Cli::command().disable_help_subcommand(true);
        if let Some(folder) = self.into.map(|folder| context.dir.join(folder)) {
            let written = std::fs::create_dir_all(&folder).and_then(|()| clap_mangen::generate_to(root, &folder));
            written.context(format_args!("could not write to {}", folder.display()))?;
            context.answer(&json!({"folder": folder.to_string_lossy()}), || {
                console::say(format!("the pages are in {}", text::line(&folder.to_string_lossy())));
            });
            return Ok(Exit::Done);
        }
        root.build();
        let command = self.command.map_or(Ok(&root), |name| {
            root.find_subcommand(&name).ok_or_else(|| {
                let error = Error::new(format!("there is no command {}", text::quoted(&name)));
                error.hint("`esclusa --help` lists them").exit(Exit::Usage)
            })
        })?;
        let mut page = Vec::new();
        clap_mangen::Man::new(command.clone()).render(&mut page).context("could not make the page")?;
        let page = String::from_utf8_lossy(&page);
        context.answer(&json!({"page": page}), || console::say(&page));
        Ok(Exit::Done)
    }
}

impl Schema {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        // Draft 7 is what editors' TOML plug-ins read.
        let mut schema =
            schemars::generate::SchemaSettings::draft07().into_generator().into_root_schema_for::<Config>();
        schema.insert("title".into(), crate::config::FILE.into());
        context.answer(&schema, || console::say(format!("{:#}", schema.as_value())));
        Ok(Exit::Done)
    }
}
