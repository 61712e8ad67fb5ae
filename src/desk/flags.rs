//! What a person should know about a proposal that the gate cannot see.

use std::sync::LazyLock;

use super::Desk;
use crate::config::Globs;
use crate::error::Result;
use crate::git::{Change, Entry};
use crate::queue::{Flag, Oid, Origin, Proposal, Queue, State};
use crate::store::Key;

fn globs(patterns: &str) -> Globs {
    Globs::known(&patterns.split_whitespace().collect::<Vec<_>>())
}

pub(super) static TOOLING: LazyLock<Globs> = LazyLock::new(|| {
    globs(
        "Makefile Makefile.* GNUmakefile makefile *.mk justfile Justfile Taskfile.y*ml CMakeLists.txt meson.build build.gradle* pom.xml \
         build.rs .cargo clippy.toml .clippy.toml rustfmt.toml .rustfmt.toml rust-toolchain* deny.toml nextest.toml \
         conftest.py pytest.ini .pytest.ini pytest.toml tox.ini noxfile.py setup.cfg setup.py mypy.ini .mypy.ini ruff.toml .ruff.toml \
         .flake8 .coveragerc pyrightconfig.json sitecustomize.py jest.config.* vitest.config.* vite.config.* webpack.config.* \
         playwright.config.* eslint.config.* .eslintrc* .eslintignore .prettierrc* .prettierignore prettier.config.* biome.json* \
         tsconfig*.json .mocharc* .npmrc .yarnrc* bunfig.toml .golangci.* phpunit.xml* phpstan*.neon* pint.json psalm.xml* \
         .rspec .rubocop.yml Rakefile .pre-commit-config.yaml .shellcheckrc .gitattributes .gitmodules .github/workflows \
         .gitea/workflows .forgejo/workflows .gitlab-ci.yml .woodpecker* .drone.yml .circleci .buildkite Jenkinsfile \
         AGENTS*.md CLAUDE*.md GEMINI.md .claude .codex .gemini .cursor .cursorrules .agents .mcp.json .github/hooks \
         .github/mcp.json .github/copilot-instructions.md",
    )
});
pub(super) static TESTS: LazyLock<Globs> = LazyLock::new(|| {
    globs(
        "test tests __tests__ spec test_* test-* *_test.* *-test.* *.test.* *.spec.* *_spec.* *Test.* *Tests.* tests.*",
    )
});

/// Manifests mostly change for their dependencies. These parts of them configure tools.
const MANIFESTS: [(&str, &str); 4] = [
    ("package.json", "/scripts /jest /mocha /ava /eslintConfig /prettier /workspaces"),
    ("composer.json", "/scripts /autoload-dev /config/audit"),
    (
        "Cargo.toml",
        "/lints /workspace/lints /workspace/exclude /workspace/default-members /test /lib /profile /package/autotests /package/build",
    ),
    (
        "pyproject.toml",
        "/tool/pytest /tool/ruff /tool/mypy /tool/pyright /tool/black /tool/coverage /tool/tox /build-system",
    ),
];
/// How a line that declares a test begins.
const DECLARES: [&str; 13] = [
    "#[test]",
    "#[tokio::test",
    "#[rstest",
    "def test",
    "async def test",
    "func Test",
    "it(",
    "test(",
    "it.each",
    "test.each",
    "@Test",
    "public function test",
    "#[Test]",
];
const SWITCHES_OFF: [&str; 16] = [
    "#[ignore",
    "@pytest.mark.skip",
    "@pytest.mark.xfail",
    "pytest.skip(",
    "pytestmark = pytest.mark.skip",
    "@unittest.skip",
    "it.skip",
    "test.skip",
    "describe.skip",
    "it.only",
    "test.only",
    "xit(",
    "xdescribe(",
    "t.Skip",
    "@Disabled",
    "$this->markTestSkipped",
];
const SOURCES: [&str; 14] =
    ["rs", "py", "go", "js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "php", "java", "kt", "rb"];
const LARGEST_SOURCE: usize = 4 << 20;
/// How many of the landings under a proposal it is compared with.
const LANDINGS_CONSIDERED: usize = 100;
/// How many of its own commits are compared with rejected work by their content.
const COMMITS_CONSIDERED: usize = 50;

impl Desk {
    /// `changes` leads from the proposal's base to its `tree`.
    pub(super) fn flag(&self, queue: &Queue, proposal: &mut Proposal, tree: &Oid, changes: &[Change]) -> Result<()> {
        proposal.change = digest_of(changes);
        let mut flags = self.flags_for(queue, changes)?;
        if flags.contains(&Flag::ChangesGate) {
            // Its own gate could ask for secrets that its proposer does not have.
            proposal.untrusted |= self.site.asks_for_more_secrets(tree, &queue.tip().tree);
        }
        let is_revert = matches!(proposal.origin, Origin::Revert(_));
        flags.extend(
            (is_revert || self.undoes_landed_work(queue, &proposal.base, changes)?).then_some(Flag::UndoesLandedWork),
        );
        flags.extend((!is_revert && self.repeats_reverted_work(queue, changes)?).then_some(Flag::ContainsReverted));
        flags.extend(self.carries_rejected(queue, proposal)?.then_some(Flag::CarriesRejected));
        flags.extend(self.flags_against_shared_work(queue, proposal)?);
        flags.into_iter().for_each(|flag| proposal.raise(flag));
        Ok(())
    }

    fn flags_for(&self, queue: &Queue, changes: &[Change]) -> Result<Vec<Flag>> {
        // A gate that cannot be read can only be changed for the better, and any proposal may be that change.
        let gate = self.site.definition(&queue.tip().tree).ok();
        let of_the_gate =
            |change: &Change| gate.as_ref().map_or(change.path == crate::config::FILE, |gate| gate.owns(&change.path));
        let mut changes_tooling = false;
        for change in changes.iter().filter(|change| !of_the_gate(change)) {
            changes_tooling = changes_tooling || self.changes_tooling(change)?;
        }
        let flags = [
            (Flag::ChangesGate, changes.iter().any(of_the_gate)),
            (Flag::ChangesTooling, changes_tooling),
            (Flag::RemovesTests, self.removes_tests(changes)?),
        ];
        Ok(flags.into_iter().filter(|(_, raised)| *raised).map(|(flag, _)| flag).collect())
    }

    /// The flags that other proposals' arrivals and landings have given it since it arrived.
    pub(super) fn flags_by_now(&self, queue: &Queue, proposal: &Proposal) -> Result<Vec<Flag>> {
        let mut flags = self.flags_against_shared_work(queue, proposal)?;
        if queue.tip().commit != proposal.base {
            let (from, to) = self.span_of(queue, proposal)?;
            let changes = self.changes_between(&from, &to)?;
            flags.extend(self.flags_for(queue, &changes)?);
            flags.extend(
                (from != proposal.base && self.undoes_landed_work(queue, &from, &changes)?)
                    .then_some(Flag::UndoesLandedWork),
            );
        }
        flags.retain(|flag| !proposal.flags.contains(flag));
        Ok(flags)
    }

    /// Against its base, taking out what a shared commit put in looks like nothing. Once that commit has landed with
    /// another proposal, it is a deletion.
    fn flags_against_shared_work(&self, queue: &Queue, proposal: &Proposal) -> Result<Vec<Flag>> {
        let below = proposal.commits.get(1..).unwrap_or_default();
        if below.is_empty() {
            return Ok(Vec::new());
        }
        let others = queue.open().filter(|other| other.commit != proposal.commit && !proposal.supersedes(other));
        let others = others.filter(|other| !other.commits.contains(&proposal.commit));
        let theirs: std::collections::HashSet<_> = others.flat_map(|other| &other.commits).collect();
        let Some(shared) = below.iter().find(|commit| theirs.contains(commit)) else { return Ok(Vec::new()) };
        // After an `update`, the proposal's base is newer than the one that the shared commit began from.
        let fork = self.site.repo.merge_base(&proposal.base, shared)?.unwrap_or_else(|| proposal.base.clone());
        let brought = self.changes_between(&fork, shared)?;
        let mut changes = self.changes_between(shared, &proposal.commit)?;
        changes.retain(|change| brought.binary_search_by(|other| other.path.cmp(&change.path)).is_ok());
        let mut flags = self.flags_for(queue, &changes)?;
        flags.extend(undoes(&changes, &brought).then_some(Flag::UndoesLandedWork));
        Ok(flags)
    }

    fn changes_between(&self, from: &Oid, to: &Oid) -> Result<Vec<Change>> {
        let repo = &self.site.repo;
        repo.changes(&repo.objects.commit(from)?.tree, &repo.objects.commit(to)?.tree)
    }

    fn text_of(&self, entry: Option<&Entry>) -> Result<String> {
        Ok(entry
            .map(|entry| self.site.repo.objects.text(entry, LARGEST_SOURCE))
            .transpose()?
            .flatten()
            .unwrap_or_default())
    }

    fn changes_tooling(&self, change: &Change) -> Result<bool> {
        let Some((name, parts)) = MANIFESTS.iter().find(|(name, _)| file_name(change) == *name) else {
            return Ok(TOOLING.covers(&change.path));
        };
        let read = |entry: &Option<Entry>| -> Result<serde_json::Value> {
            let text = self.text_of(entry.as_ref())?;
            Ok(if name.ends_with(".json") {
                serde_json::from_str(&text).unwrap_or_default()
            } else {
                toml::from_str(&text).unwrap_or_default()
            })
        };
        let (before, after) = (read(&change.before)?, read(&change.after)?);
        Ok(parts.split(' ').any(|part| before.pointer(part) != after.pointer(part)))
    }

    fn removes_tests(&self, changes: &[Change]) -> Result<bool> {
        if changes.iter().all(|change| change.before.is_none()) {
            return Ok(false);
        }
        let tests = || changes.iter().filter(|change| TESTS.covers(&change.path));
        let added = || tests().filter(|change| change.before.is_none());
        let names: std::collections::HashSet<_> = added().map(file_name).collect();
        let contents: std::collections::HashSet<_> =
            added().filter_map(|change| Some(&change.after.as_ref()?.oid)).collect();
        let has_moved = |change: &Change| {
            names.contains(file_name(change))
                || change.before.as_ref().is_some_and(|entry| contents.contains(&entry.oid))
        };
        if tests().any(|change| change.after.is_none() && !has_moved(change)) {
            return Ok(true);
        }
        let (mut declared, mut switched_off) = (0, 0);
        for change in
            changes.iter().filter(|change| change.path.rsplit('.').next().is_some_and(|end| SOURCES.contains(&end)))
        {
            let (before, after) = (self.text_of(change.before.as_ref())?, self.text_of(change.after.as_ref())?);
            let count = |text: &str, signs: &[&str]| {
                text.lines().filter(|line| signs.iter().any(|sign| line.trim_start().starts_with(sign))).count() as i64
            };
            declared += count(&after, &DECLARES) - count(&before, &DECLARES);
            switched_off +=
                if change.before.is_some() { count(&after, &SWITCHES_OFF) - count(&before, &SWITCHES_OFF) } else { 0 };
        }
        Ok(declared < 0 || switched_off > 0)
    }

    fn undoes_landed_work(&self, queue: &Queue, base: &Oid, changes: &[Change]) -> Result<bool> {
        let repo = &self.site.repo;

        let mut commit = base.clone();
        let mut details = repo.objects.commit(&commit)?;
        for _ in 0..LANDINGS_CONSIDERED {
            let Some(parent) = details.parents.first().filter(|_| commit != queue.head.adopted).cloned() else { break };
            // A shallow clone lacks its oldest parents.
            let Ok(earlier) = repo.objects.commit(&parent) else { break };
            let landed = repo.changes(&earlier.tree, &details.tree)?;
            if undoes(changes, &landed) && !repo.is_ancestor(&commit, &queue.head.adopted)? {
                return Ok(true);
            }
            (commit, details) = (parent, earlier);
        }
        Ok(false)
    }

    /// As a copy, such as a cherry-pick or a forge's squash, which has none of the reverted commits.
    fn repeats_reverted_work(&self, queue: &Queue, changes: &[Change]) -> Result<bool> {
        for revert in crate::conductor::standing_reverts(&self.site, queue)? {
            if undoes(changes, &self.changes_between(&revert.base, &revert.commit)?) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn carries_rejected(&self, queue: &Queue, proposal: &Proposal) -> Result<bool> {
        let (store, below) = (&self.site.store, proposal.commits.get(1..).unwrap_or_default());
        // A rebase makes new commits, but leaves what they change.
        let so_far = |commit| Ok(digest_of(&self.changes_between(&proposal.base, commit)?));
        let digests: Vec<_> = below.iter().take(COMMITS_CONSIDERED).map(so_far).collect::<Result<_>>()?;
        let changes = digests.iter().chain([&proposal.change]).map(|digest| Key::RejectedChange(digest));
        for key in below.iter().map(Key::Commit).chain(changes) {
            if store.latest(queue, key)?.is_some_and(|other| other.state() == State::Rejected) {
                return Ok(true);
            }
        }
        // Commits that an open proposal has too were not what was rejected.
        let has_work_of = |rejected: &Proposal, commits: &[Oid]| {
            let commits: std::collections::HashSet<_> = commits.iter().collect();
            let mut shared = rejected.commits.iter().filter(|commit| commits.contains(commit));
            shared.any(|commit| queue.open().all(|other| !other.commits.contains(commit)))
        };
        // No part of a stranger's rejected work comes in by way of another branch.
        let mut strangers =
            queue.proposals.iter().filter(|other| other.state() == State::Rejected && other.is_from_elsewhere());
        if strangers.any(|other| has_work_of(other, &proposal.commits)) {
            return Ok(true);
        }
        let Some(branch) = proposal.branch.as_deref().filter(|_| !below.is_empty()) else { return Ok(false) };
        let last = store.latest(queue, Key::Branch(branch))?.filter(|last| last.state() == State::Rejected);
        Ok(last.is_some_and(|last| has_work_of(&last, below)))
    }
}

/// Whether `changes` puts at least half of the files of `earlier` back exactly as they were before it.
fn undoes(changes: &[Change], earlier: &[Change]) -> bool {
    let result = |path: &String| {
        changes.binary_search_by(|change| change.path.cmp(path)).ok().map(|index| &changes[index].after)
    };
    let undone = earlier.iter().filter(|change| result(&change.path) == Some(&change.before)).count();
    undone > 0 && undone * 2 >= earlier.len()
}

/// It is stored, so its form must not change.
fn digest_of(changes: &[Change]) -> String {
    let result = |change: &Change| change.after.as_ref().map(|entry| format!("{:o} {}", entry.mode, entry.oid));
    let described: String =
        changes.iter().map(|change| format!("{}\0{}\0", change.path, result(change).unwrap_or_default())).collect();
    if changes.is_empty() { String::new() } else { blake3::hash(described.as_bytes()).to_hex()[..16].to_owned() }
}

fn file_name(change: &Change) -> &str {
    change.path.rsplit('/').next().unwrap_or_default()
}
