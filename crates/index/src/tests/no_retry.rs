//! Failures that ask not to be retried.

use std::time::Duration;

use knockon_core::{Cause, Ending, Outcome};

use super::{run::key, *};
use crate::{Phase, Trouble};

fn ended(outcome: Outcome, requeue_after: Option<Duration>) -> World {
    let mut world = World::with(&["A"]);
    let ending = Ending {
        outcome,
        requeue_after,
        no_retry: true,
        ..Ending::default()
    };
    world.wake("A").end_with(&mut world, ending, |_| true);
    world
}

#[test]
fn it_counts_as_failing_and_waits_for_a_change() {
    let mut world = ended(Outcome::Failed("invalid".into()), None);
    assert_eq!(world.advance(), None);
    assert_eq!(world.runs(), NOBODY);
    let troubles = world.index.explain().primary_troubles(&key("A"), world.now);
    assert_eq!(troubles, [Trouble::RunsFailing]);
    world.touch(Primary, "A");
    assert_eq!(world.runs(), ["A"]);
}

#[test]
fn its_requeue_is_a_timer_and_no_retry() {
    let delay = Duration::from_mins(1);
    let world = ended(Outcome::Failed("invalid".into()), Some(delay));
    let status = world.index.explain().status(&key("A"), world.now).unwrap();
    assert_eq!(
        status.phase,
        Phase::Due {
            at: world.now + delay,
            cause: Cause::Timer,
            change: None
        }
    );
}

#[test]
fn a_conflict_is_retried_all_the_same() {
    assert_eq!(ended(Outcome::Conflicted("old".into()), None).runs(), ["A"]);
}
