//! Builds a candidate: a base plus a proposal, merged by git.

use super::{Site, Slot, scripts};
use crate::error::{Context, Result};
use crate::git::{Merge, MergeSite, NewCommit};
use crate::queue::{Failure, FailureKind, Merged, Oid, Proposal, Reverted, Tip};

impl Site {
    pub fn candidate_of(&self, base: &Tip, proposal: &Proposal) -> Merged {
        let candidate = self.candidate(base, &proposal.commit, &proposal.restores)?;
        // A person's commits must become ancestors of `stage` even if they change nothing, or `main` could not follow.
        let brings_main =
            || -> Result<bool> { Ok(proposal.is_persons_own() || self.brings_main(base, &proposal.commit)?) };
        if candidate.tree == base.tree && !brings_main()? {
            return Err(Failure::new(FailureKind::Empty, "all that it changes is there already"));
        }
        Ok(candidate)
    }

    /// Whether `commit` has commits of `main` that `base` lacks.
    pub fn brings_main(&self, base: &Tip, commit: &Oid) -> Result<bool> {
        let Some(main) = self.repo.branch(&self.store.head()?.main_branch)? else { return Ok(false) };
        self.repo
            .merge_base(&main, commit)?
            .map_or(Ok(false), |shared| Ok(!self.repo.is_ancestor(&shared, &base.commit)?))
    }

    /// `base`, with these reverted landings brought back.
    pub fn restored(&self, base: &Tip, restores: &[Reverted]) -> Merged {
        let mut ours = Tip::plain(base.ancestry.clone(), base.tree.clone());
        for reverted in restores.iter().filter(|reverted| !reverted.is_included) {
            // To git these commits are merged already. Undoing their revert is what brings them back.
            let restored = self.repo.objects.commit(&reverted.landing)?.tree;
            let undo = self.repo.commit(&NewCommit::scratch(&restored, &[&reverted.revert], "Restore"))?;
            let tree = self.merged_tree(&ours, &undo)?;
            ours = Tip::plain(
                self.repo.commit(&NewCommit::scratch(&tree, &[&ours.commit], &Reverted::subject_for(reverted.id)))?,
                tree,
            );
        }
        Ok(ours)
    }

    pub fn candidate(&self, base: &Tip, commit: &Oid, restores: &[Reverted]) -> Merged {
        let tree = self.merged_tree(&self.restored(base, restores)?, commit)?;
        let merged = self.repo.commit(&NewCommit::scratch(&tree, &[&base.commit, commit], "Candidate"))?;
        Ok(self.tip_after(base, merged, tree, None)?)
    }

    /// The tip that `commit` makes on top of `base`. `squashed` is history that it holds but does not descend from.
    pub fn tip_after(&self, base: &Tip, commit: Oid, tree: Oid, squashed: Option<&Oid>) -> Result<Tip> {
        let earlier = Some(&base.ancestry).filter(|ancestry| **ancestry != base.commit);
        let parents: Vec<_> = [Some(&commit), earlier, squashed].into_iter().flatten().collect();
        let ancestry = match parents.len() {
            1 => commit.clone(),
            _ => self.repo.commit(&NewCommit::scratch(&tree, &parents, "Record squashed commits as merged"))?,
        };
        Ok(Tip { commit, tree, ancestry })
    }

    fn merged_tree(&self, ours: &Tip, theirs: &Oid) -> Result<Oid, Failure> {
        // Most merges need no files at all.
        let empty = self.cache.path("empty");
        std::fs::create_dir_all(&empty).context(format_args!("could not make {}", empty.display()))?;
        let mut merge = self.repo.merge(MergeSite { dir: &empty, scratch_objects: None }, &ours.commit, theirs)?;
        if self.needs_files(&ours.tree, &merge)? {
            let slot = Slot::take(self, "merge")?;
            slot.switch(&ours.commit, &|_| false)?;
            merge = self.repo.merge(MergeSite { dir: &slot.dir(), scratch_objects: None }, &ours.commit, theirs)?;
        }
        if merge.clean {
            Ok(merge.tree)
        } else {
            Err(Failure::new(FailureKind::Conflict, "both sides changed the same lines").in_files(merge.conflicts))
        }
    }

    /// git takes attributes, merge drivers and submodules from files on disk, not from the commits.
    fn needs_files(&self, tree: &Oid, merge: &Merge) -> Result<bool> {
        let objects = &self.repo.objects;
        let mut folders = std::collections::BTreeSet::new();
        for path in &merge.contested {
            if objects.entry(tree, path)?.is_some_and(|entry| entry.is_submodule()) {
                return Ok(true);
            }
            folders.extend(
                std::iter::successors(Some(path.as_str()), |path| (!path.is_empty()).then(|| scripts::folder_of(path)))
                    .skip(1),
            );
        }
        for folder in folders {
            let Some(attributes) = objects.entry(tree, &format!("{folder}/.gitattributes"))? else { continue };
            if objects.text(&attributes, 1 << 20)?.is_none_or(|text| text.contains("merge") || text.contains("binary"))
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
