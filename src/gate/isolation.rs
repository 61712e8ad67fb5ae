//! Keeps a slot's builds and imports from reaching another checkout, whose code could make a broken candidate pass.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use super::environment::Environment;
use super::{Site, Slot};
use crate::error::{Context, Result};
use crate::queue::Oid;

/// Cargo judges freshness by time, so two checkouts with one build folder can skip each other's compilation.
const CARGO_FOLDERS: [(&str, &str); 2] = [("CARGO_TARGET_DIR", "target-dir"), ("CARGO_BUILD_BUILD_DIR", "build-dir")];
/// Programs that import the project, besides Python itself and those of a virtual environment.
const PYTHON_RUNNERS: &str = "pytest py.test pytest-3 coverage nosetests nose2 trial behave django-admin sphinx-build";

impl Site {
    pub(super) fn isolate(&self, environment: &mut Environment, slot: &Slot<'_>, tree: &Oid) -> Result<()> {
        isolate_cargo(environment, &slot.dir());
        if self.has_python(tree)? {
            self.isolate_python(environment, slot).context("could not prepare a slot for Python")?;
        }
        Ok(())
    }

    fn has_python(&self, tree: &Oid) -> Result<bool> {
        let mut found = false;
        self.repo.objects.walk(tree, &mut |path, _| {
            found |= path.ends_with(".py") || path.ends_with("pyproject.toml");
            !found
        })?;
        Ok(found)
    }

    fn isolate_python(&self, environment: &mut Environment, slot: &Slot<'_>) -> std::io::Result<()> {
        let (shim, launchers) = (slot.path("python"), slot.path("python-launchers"));
        let dir = slot.dir().canonicalize()?;
        let paths = [dir.clone()].into_iter().chain(self.other_checkouts(&dir));
        let listing = paths.map(|path| path.into_os_string().into_encoded_bytes()).collect::<Vec<_>>().join(&0);
        fs::create_dir_all(&shim)?;
        fs::write(shim.join("sitecustomize.py"), include_str!("sitecustomize.py"))?;
        fs::write(shim.join("checkouts"), listing)?;
        if let Some(path) = environment.get("PATH") {
            write_launchers(&launchers, &shim, &python_programs(path))?;
            put_first(environment, "PATH", launchers);
        }
        put_first(environment, "PYTHONPATH", shim);
        Ok(())
    }
}

fn isolate_cargo(environment: &mut Environment, dir: &Path) {
    let home = |name: &str| environment.get(name).map(PathBuf::from);
    let cargo_home = home("CARGO_HOME").or_else(|| Some(home("HOME")?.join(".cargo")));
    let folders = dir.ancestors().map(|folder| folder.join(".cargo")).chain(cargo_home);
    let files = folders.flat_map(|folder| ["config.toml", "config"].map(|name| folder.join(name)));
    let settings: Vec<_> =
        files.filter_map(|file| Some((fs::read_to_string(&file).ok()?.parse::<toml::Table>().ok()?, file))).collect();
    let leaves_slot =
        |path: PathBuf| !path.starts_with(dir) || path.components().any(|part| part == Component::ParentDir);
    for (variable, key) in CARGO_FOLDERS {
        let configured = settings
            .iter()
            .find_map(|(table, file)| Some(file.parent()?.parent()?.join(table.get("build")?.get(key)?.as_str()?)));
        if environment.get(variable).map(|value| dir.join(value)).or(configured).is_some_and(leaves_slot) {
            environment.insert(variable.to_owned(), dir.join("target").into());
        }
    }
}

fn put_first(environment: &mut Environment, list: &str, folder: PathBuf) {
    let folders: Vec<_> = [folder.into_os_string()].into_iter().chain(environment.remove(list)).collect();
    environment.insert(list.to_owned(), folders.join(":".as_ref()));
}

/// The names on this `PATH` that start Python.
fn python_programs(path: &OsStr) -> BTreeSet<OsString> {
    let is_known = |name: &str| {
        let version = name.strip_prefix("python").or_else(|| name.strip_prefix("pypy"));
        version.is_some_and(|version| version.chars().all(|c| c.is_ascii_digit() || c == '.'))
            || PYTHON_RUNNERS.split(' ').any(|runner| runner == name)
    };
    let mut names = BTreeSet::new();
    for folder in std::env::split_paths(path).filter(|folder| folder.is_absolute()) {
        let is_virtual = folder.with_file_name("pyvenv.cfg").exists();
        let entries = fs::read_dir(&folder).into_iter().flatten().flatten().map(|entry| entry.file_name());
        let wanted = entries.filter(|name| is_virtual || name.to_str().is_some_and(is_known));
        names.extend(wanted.filter(|name| is_executable(&folder.join(name))));
    }
    names
}

fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

/// A step that sets `PYTHONPATH` drops the shim, so each of these programs gets a launcher that puts it back.
fn write_launchers(folder: &Path, shim: &Path, names: &BTreeSet<OsString>) -> std::io::Result<()> {
    let (start, end) =
        include_str!("launcher.sh").split_once("@FOLDER_SHIM_AND_PROGRAM@").expect("it has a place for them");
    fs::create_dir_all(folder)?;
    for stale in fs::read_dir(folder)?.flatten().filter(|entry| !names.contains(&entry.file_name())) {
        fs::remove_file(stale.path())?;
    }
    for name in names {
        let words = shlex::bytes::try_join([folder.as_os_str(), shim.as_os_str(), name].map(OsStr::as_bytes));
        let script = [start.as_bytes(), &words.map_err(std::io::Error::other)?, end.as_bytes()].concat();
        let file = folder.join(name);
        if !is_executable(&file) || fs::read(&file)? != script {
            fs::write(&file, script)?;
            fs::set_permissions(&file, PermissionsExt::from_mode(0o755))?;
        }
    }
    Ok(())
}
