//! Matching the primaries that are on offer with the slots that are free. No I/O.

use std::{
    collections::{HashMap, HashSet, VecDeque},
    time::Duration,
};

use knockon_bus::{Inbox, PULL_INTERVAL};
use knockon_core::RunKey;
use knockon_index::WINDOW;
use tokio::time::Instant;

/// A slot that has missed a repeat of its pull by this much is not running.
const PULL_LIFE: Duration = PULL_INTERVAL.saturating_add(Duration::from_secs(2));
/// Far more than can be used at a time. It bounds what a replica can make an indexer keep.
const MOST_PULLS: usize = 8 * WINDOW;
/// Replicas call, and offers are repeated, much more often than this.
const QUEUE_LIFE: Duration = Duration::from_secs(30);
/// If other indexers have not taken the first primary of a queue for this long, their replicas may
/// all hang. A busy indexer would never get to their share, so shares then no longer count.
const STALL: Duration = Duration::from_secs(2);
/// An offer that comes back after so many later primaries is left to be repeated.
const OFFERS_REMEMBERED: usize = 1024;
/// A slot gets extra primaries only while this many are left for the slots that have yet to pull.
const BACKLOG: usize = 16;
const MOST_EXTRA: usize = 15;

/// Whether this indexer should hand a queued primary to one of its replicas.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Turn {
    /// It is in this indexer's share.
    Own,
    /// It is in another's, which has had its chance.
    Overdue,
    /// It is in another's.
    Others,
    /// It is no longer on offer.
    Over,
}

/// The primaries for a slot.
pub(crate) struct Offer {
    pub inbox: Inbox,
    pub keys: Vec<RunKey>,
    pub number: u64,
}

/// One queue for each pull subject.
#[derive(Default)]
pub(crate) struct Queues {
    by_subject: HashMap<String, Queue>,
    offers_made: u64,
    latest: VecDeque<(u64, RunKey)>,
}

struct Queue {
    primaries: VecDeque<RunKey>,
    members: HashSet<RunKey>,
    pulls: VecDeque<Pull>,
    used_at: Instant,
    /// When the first primary came, or the one before it was found to have been taken elsewhere.
    overtaken_at: Instant,
}

struct Pull {
    inbox: Inbox,
    extra: usize,
    at: Instant,
}

impl Queues {
    /// From now on, pulls that come to this subject count.
    pub fn open(&mut self, subject: &str) {
        self.queue(subject);
    }

    fn queue(&mut self, subject: &str) -> &mut Queue {
        let entry = self.by_subject.entry(subject.to_owned());
        let queue = entry.or_insert_with(|| Queue {
            primaries: VecDeque::new(),
            members: HashSet::new(),
            pulls: VecDeque::new(),
            used_at: Instant::now(),
            overtaken_at: Instant::now(),
        });
        queue.used_at = Instant::now();
        queue
    }

    /// Queues a primary, unless it is queued already.
    pub fn push(&mut self, subject: &str, key: RunKey) {
        let queue = self.queue(subject);
        if queue.primaries.is_empty() {
            queue.overtaken_at = Instant::now();
        }
        if queue.members.insert(key.clone()) {
            queue.primaries.push_back(key);
        }
    }

    /// Notes a free slot, once however often it pulls. Returns a primary of its queue, if it has any.
    pub fn pull(&mut self, subject: &str, inbox: Inbox, extra: u32) -> Option<&RunKey> {
        let queue = self.by_subject.get_mut(subject)?;
        queue.pulls.retain(|earlier| earlier.inbox != inbox);
        if queue.pulls.len() == MOST_PULLS {
            queue.pulls.pop_front();
        }
        let (extra, at) = (MOST_EXTRA.min(extra as usize), Instant::now());
        queue.pulls.push_back(Pull { inbox, extra, at });
        queue.primaries.front()
    }

    /// Takes out the primaries and the pulls that match. Only those that `can_wait` share an offer.
    pub fn offers(
        &mut self,
        subject: &str,
        turn: impl Fn(&RunKey) -> Turn,
        can_wait: impl Fn(&RunKey) -> bool,
    ) -> Vec<Offer> {
        let mut offers = Vec::new();
        while let Some((inbox, keys)) = self
            .by_subject
            .get_mut(subject)
            .and_then(|it| it.next(&turn, &can_wait))
        {
            self.offers_made += 1;
            let number = self.offers_made;
            for key in &keys {
                if self.latest.len() == OFFERS_REMEMBERED {
                    self.latest.pop_front();
                }
                self.latest.push_back((number, key.clone()));
            }
            offers.push(Offer {
                inbox,
                keys,
                number,
            });
        }
        offers
    }

    /// The primaries of a recent offer.
    pub fn offered(&self, number: u64) -> Vec<RunKey> {
        let found = self.latest.iter().filter(|it| it.0 == number);
        found.map(|it| it.1.clone()).collect()
    }

    /// Drops the queues of operators that have gone.
    pub fn sweep(&mut self) {
        self.by_subject
            .retain(|_, it| it.used_at.elapsed() < QUEUE_LIFE);
    }
}

impl Queue {
    fn next(
        &mut self,
        turn: impl Fn(&RunKey) -> Turn,
        can_wait: impl Fn(&RunKey) -> bool,
    ) -> Option<(Inbox, Vec<RunKey>)> {
        while self
            .pulls
            .pop_front_if(|it| it.at.elapsed() > PULL_LIFE)
            .is_some()
        {}
        // Other indexers' replicas may be doing some of the work, or all of it.
        while self.primaries.front().map(&turn) == Some(Turn::Over) {
            self.remove(0);
            self.overtaken_at = Instant::now();
        }
        if self.primaries.len() > 2 * WINDOW {
            self.members.retain(|it| turn(it) != Turn::Over);
            self.primaries.retain(|it| self.members.contains(it));
        }
        self.pulls.front()?;
        let first = self.choose(&turn)?;
        let (pull, mut keys) = (self.pulls.pop_front()?, vec![self.remove(first)?]);
        if can_wait(&keys[0]) {
            while keys.len() <= pull.extra
                && self.primaries.len() > BACKLOG + self.pulls.len()
                && let Some(at) = self
                    .choose(&turn)
                    .filter(|at| can_wait(&self.primaries[*at]))
            {
                keys.extend(self.remove(at));
            }
        }
        Some((pull.inbox, keys))
    }

    /// The place of the primary to offer next.
    fn choose(&mut self, turn: impl Fn(&RunKey) -> Turn) -> Option<usize> {
        // Another's share is taken from the end, so that its own indexer is unlikely to be there too.
        let (mut at, mut last_overdue) = (0, None);
        loop {
            match self.primaries.get(at).map(&turn) {
                None => break last_overdue,
                Some(Turn::Own) => break Some(at),
                Some(Turn::Over) => _ = self.remove(at),
                Some(Turn::Overdue) if self.overtaken_at.elapsed() >= STALL => break Some(at),
                Some(Turn::Overdue) => (last_overdue, at) = (Some(at), at + 1),
                Some(Turn::Others) => at += 1,
            }
        }
    }

    fn remove(&mut self, at: usize) -> Option<RunKey> {
        self.members.take(&self.primaries.remove(at)?)
    }
}

#[cfg(test)]
mod tests {
    use knockon_core::ObjectName;
    use tokio::time::advance;

    use super::*;

    const SUBJECT: &str = "pull";

    fn key(name: &str) -> RunKey {
        RunKey {
            operator: "op".into(),
            primary: ObjectName::new("", name),
        }
    }

    fn queues(primaries: &[&str], slots: &[&str]) -> Queues {
        let mut queues = Queues::default();
        queues.open(SUBJECT);
        for name in primaries {
            queues.push(SUBJECT, key(name));
        }
        for inbox in slots {
            queues.pull(SUBJECT, (*inbox).into(), 0);
        }
        queues
    }

    /// A primary's name starts with its turn.
    fn offers(queues: &mut Queues) -> Vec<(Inbox, Vec<RunKey>)> {
        let turn = |key: &RunKey| match key.primary.name.split('-').next().unwrap() {
            "own" => Turn::Own,
            "overdue" => Turn::Overdue,
            "others" => Turn::Others,
            _ => Turn::Over,
        };
        let can_wait = |key: &RunKey| !key.primary.name.ends_with("lapsed");
        let offers = queues.offers(SUBJECT, turn, can_wait).into_iter();
        offers.map(|it| (it.inbox, it.keys)).collect()
    }

    fn offer(inbox: &str, primary: &str) -> (Inbox, Vec<RunKey>) {
        (inbox.into(), vec![key(primary)])
    }

    #[test]
    fn a_repeated_offer_or_pull_counts_once() {
        let mut queues = queues(&["own-1", "own-1", "own-2"], &["a", "a"]);
        assert_eq!(offers(&mut queues), [offer("a", "own-1")]);
        queues.pull(SUBJECT, "b".into(), 0);
        queues.pull(SUBJECT, "c".into(), 0);
        assert_eq!(offers(&mut queues), [offer("b", "own-2")]);
        assert_eq!(queues.offered(1), [key("own-1")]);
    }

    /// The sizes of the offers to slots that each ask for `extra`, one after another.
    fn sizes(first: &[&str], then: usize, extra: u32) -> Vec<usize> {
        let mut queues = queues(first, &[]);
        for number in 0..then {
            queues.push(SUBJECT, key(&format!("own-{number}")));
        }
        for inbox in ["a", "b", "c"] {
            queues.pull(SUBJECT, inbox.into(), extra);
        }
        let offers = offers(&mut queues);
        assert_eq!(queues.offered(1), offers[0].1);
        offers.iter().map(|it| it.1.len()).collect()
    }

    #[test]
    fn extra_primaries_come_only_from_a_backlog_and_never_with_a_lapsed_one() {
        assert_eq!(sizes(&[], BACKLOG, 3), [1, 1, 1]);
        assert_eq!(sizes(&[], BACKLOG + 7, 3), [4, 2, 1]);
        assert_eq!(sizes(&[], WINDOW, u32::MAX), [1 + MOST_EXTRA; 3]);
        assert_eq!(sizes(&["own", "own-lapsed"], WINDOW, 3), [1, 1, 4]);
    }

    #[tokio::test(start_paused = true)]
    async fn another_indexers_share_comes_last_from_the_end_and_only_when_overdue() {
        let primaries = ["overdue-1", "over", "others", "overdue-2", "own"];
        let mut queues = queues(&primaries, &["a", "b", "c", "d"]);
        let expected = [
            offer("a", "own"),
            offer("b", "overdue-2"),
            offer("c", "overdue-1"),
        ];
        assert_eq!(offers(&mut queues), expected);
    }

    #[tokio::test(start_paused = true)]
    async fn shares_hold_under_a_backlog_for_as_long_as_the_other_indexer_works() {
        let mut queues = queues(&["over", "overdue-1", "overdue-2", "own-1", "own-2"], &[]);
        let mut next = async || {
            advance(STALL).await;
            queues.pull(SUBJECT, "a".into(), 0);
            offers(&mut queues)
        };
        for expected in ["own-1", "overdue-1", "overdue-2", "own-2"] {
            assert_eq!(next().await, [offer("a", expected)]);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_quiet_spell_is_no_sign_that_the_other_indexer_hangs() {
        let mut queues = queues(&[], &[]);
        advance(STALL).await;
        for primary in ["overdue", "own"] {
            queues.push(SUBJECT, key(primary));
        }
        queues.pull(SUBJECT, "a".into(), 0);
        assert_eq!(offers(&mut queues), [offer("a", "own")]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_slot_that_has_fallen_silent_gets_nothing() {
        let mut queues = queues(&[], &["silent", "alive"]);
        advance(PULL_INTERVAL).await;
        queues.pull(SUBJECT, "alive".into(), 0);
        advance(PULL_INTERVAL).await;
        queues.push(SUBJECT, key("own"));
        assert_eq!(offers(&mut queues), [offer("alive", "own")]);
    }

    #[tokio::test(start_paused = true)]
    async fn nothing_grows_without_bound() {
        let mut queues = queues(&[], &[]);
        for number in 0..2 * MOST_PULLS {
            queues.push(SUBJECT, key(&format!("over-{number}")));
            assert_eq!(offers(&mut queues), []);
        }
        for number in 0..2 * MOST_PULLS {
            queues.pull(SUBJECT, (*number.to_string()).into(), 0);
            queues.pull(&number.to_string(), "a".into(), 0);
        }
        let queue = &queues.by_subject[SUBJECT];
        assert!(queue.members.len() <= 2 * WINDOW);
        assert_eq!(
            (queues.by_subject.len(), queue.pulls.len()),
            (1, MOST_PULLS)
        );
        advance(QUEUE_LIFE).await;
        queues.sweep();
        assert!(queues.by_subject.is_empty());
    }
}
