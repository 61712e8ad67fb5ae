//! A repository in which a tree is a set of changes, and the truth about each set is known.

use std::collections::BTreeSet;

use esclusa::queue::FailureKind;
use fastrand::Rng;

pub type Tree = BTreeSet<usize>;

pub struct Change {
    /// The earlier change that it is stacked on.
    parent: Option<usize>,
    red: bool,
    /// It makes a base that is red from the start green.
    cures: bool,
    pub untrusted: bool,
}

pub struct Model {
    pub changes: Vec<Change>,
    base_is_red: bool,
    /// Pairs that are red together.
    pub clashes: Vec<[usize; 2]>,
    pub conflicts: Vec<[usize; 2]>,
}

impl Model {
    pub fn random(rng: &mut Rng) -> Self {
        let count = rng.usize(3..24);
        let change = |index: usize| Change {
            parent: (index > 0 && rng.u8(..7) == 0).then(|| rng.usize(..index)),
            red: rng.u8(..8) == 0,
            cures: rng.u8(..8) == 0,
            untrusted: rng.u8(..8) == 0,
        };
        let changes = (0..count).map(change).collect();
        let mut pairs = || {
            (0..count / 4)
                .map(|_| [rng.usize(..count), rng.usize(..count)])
                .filter(|[one, other]| one != other)
                .collect()
        };
        Self { changes, clashes: pairs(), conflicts: pairs(), base_is_red: rng.u8(..5) == 0 }
    }

    pub fn len(&self) -> usize {
        self.changes.len()
    }

    /// A change and all that it stands on.
    pub fn stack(&self, change: usize) -> Tree {
        std::iter::successors(Some(change), |change| self.changes[*change].parent).collect()
    }

    pub fn merge(&self, base: &Tree, change: usize) -> Result<Tree, FailureKind> {
        let stack = self.stack(change);
        let (theirs, ours) = (&stack - base, base - &stack);
        let collides = |[one, other]: &[usize; 2]| {
            [(one, other), (other, one)].iter().any(|(a, b)| theirs.contains(a) && ours.contains(b))
        };
        match () {
            () if theirs.is_empty() => Err(FailureKind::Empty),
            () if self.conflicts.iter().any(collides) => Err(FailureKind::Conflict),
            () => Ok(base | &stack),
        }
    }

    pub fn passes(&self, tree: &Tree) -> bool {
        let changes = || tree.iter().map(|change| &self.changes[*change]);
        (!self.base_is_red || changes().any(|change| change.cures))
            && !changes().any(|change| change.red)
            && !self.clashes.iter().any(|pair| pair.iter().all(|change| tree.contains(change)))
    }
}
