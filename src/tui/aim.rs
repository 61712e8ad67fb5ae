//! Tells when the list changed under a moving cursor, which may then rest on another proposal than the one meant.

use std::time::{Duration, Instant};

use super::app::Item;

/// A key that comes this soon after the list changed was probably aimed at the list as it was.
const REACTION: Duration = Duration::from_millis(700);

#[derive(Default)]
pub struct Aim {
    /// The list as the person has it in mind, and when it last changed.
    earlier: Option<(Vec<Item>, Instant)>,
    /// Approval asks first.
    pub is_doubtful: bool,
}

impl Aim {
    fn remembered(&self, now: Instant) -> Option<&[Item]> {
        self.earlier.as_ref().filter(|(_, at)| now - *at < REACTION).map(|(items, _)| &items[..])
    }

    pub fn list_changed(&mut self, before: Vec<Item>, now: Instant) {
        // After several changes in a row, the list from before the first counts.
        self.earlier = Some((self.remembered(now).map_or(before, <[Item]>::to_vec), now));
    }

    /// `choose` has picked `item` from the list as it is.
    pub fn cursor_moved(&mut self, choose: impl Fn(&[Item]) -> Option<Item>, item: Item, now: Instant) {
        let missed = |items| choose(items).is_some_and(|meant| meant != item && meant != Item::Stage);
        // A second quick move starts from where the first went astray.
        self.is_doubtful = self.remembered(now).is_some_and(|items| self.is_doubtful || missed(items));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_quick_move_that_the_change_sent_elsewhere_is_doubted() {
        let (mut aim, start) = (Aim::default(), Instant::now());
        let [one, two, three] = [1, 2, 3].map(Item::Proposal);
        let nth = |index: usize| move |items: &[Item]| items.get(index).copied();
        aim.list_changed(vec![one, two, three], start);
        aim.list_changed(vec![one, three], start + REACTION / 2);

        aim.cursor_moved(nth(0), one, start + REACTION);
        assert!(!aim.is_doubtful);
        aim.cursor_moved(nth(1), three, start + REACTION);
        assert!(aim.is_doubtful);
        aim.cursor_moved(nth(1), three, start + 2 * REACTION);
        assert!(!aim.is_doubtful);
    }
}
