//! Answers that are given before they are asked for.

use knockon_model::Query;

use super::{run::key, *};
use crate::Forecast;

/// A, idle, which reads S and T by name.
fn given() -> World {
    let mut world = World::with(&[]);
    world.edit(Primary, "A", json!({"spec": {"reads": ["S", "T"]}}));
    for name in ["S", "T"] {
        world.touch(Secondary, name);
    }
    world.runs();
    world
}

fn names_asked(forecasts: &[Forecast]) -> Vec<&str> {
    let gets = forecasts.iter().filter_map(|it| match &*it.query {
        Query::Get(name) => Some(&*name.name),
        _ => None,
    });
    gets.collect()
}

#[test]
fn a_first_run_gets_its_primary_and_a_later_one_what_the_last_one_read() {
    let mut world = given();
    world.touch(Primary, "B");
    let first = world.claim(&key("B"), "").unwrap();
    assert_eq!(names_asked(&first.ledger.forecasts(&world.index)), ["B"]);

    world.touch(Secondary, "S");
    let later = world.claim(&key("A"), "").unwrap();
    let forecasts = later.ledger.forecasts(&world.index);
    assert_eq!(names_asked(&forecasts), ["A", "S", "T"]);
    let latest = world.live(Secondary, "S").unwrap();
    assert!(
        forecasts
            .iter()
            .any(|it| it.objects == [latest.clone().into()])
    );
}

#[test]
fn only_a_forecast_that_is_taken_wakes_and_it_wakes_for_any_change_since() {
    for (changed, expected) in [("S", &["A"][..]), ("T", &[])] {
        let mut world = given();
        let mut run = world.wake("A");
        let mut forecasts = run.ledger.forecasts(&world.index);
        forecasts.retain(|it| *it.query == Query::Get(Secondary.name("S")));
        world.touch(Secondary, changed);
        run.ledger.take(forecasts.remove(0));
        run.end(&mut world);
        assert_eq!(world.runs(), expected);
    }
}
