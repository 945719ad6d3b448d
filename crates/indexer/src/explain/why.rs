//! What a primary last did, and what it waits for.

use knockon_api::explain::{Explanation, Object, Primary, Why};

use super::{Refusal, Scene, scene::timestamp};

const RESULTS_PER_READ: usize = 100;

pub(super) fn why(scene: &Scene<'_>, object: &Object) -> Result<Why, Refusal> {
    scene.require_listing(object)?;
    let fights = scene.index.fights(scene.now);
    let mut explanations = Vec::new();
    for (key, standing) in scene.require_primary(object)? {
        let reads = standing.receipt.iter().flat_map(|receipt| &receipt.reads);
        let fights = fights.iter().filter(|it| it.parties.contains(&key));
        let troubles = scene
            .index
            .operator_trouble(&key.operator)
            .into_iter()
            .chain(scene.index.primary_troubles(&key, scene.now));
        explanations.push(Explanation {
            primary: Primary {
                operator: key.operator.to_string(),
                object: object.clone(),
            },
            state: scene.state(&key, &standing.phase),
            replicas: scene.replicas.count(&key.operator),
            failures: standing.failures,
            troubles: troubles
                .map(|it| scene.trouble(&key.operator, it))
                .collect(),
            held_by: standing.held_by.map(<[_]>::to_vec),
            last_run: standing.receipt.map(|receipt| scene.run(&key, receipt)),
            reads: reads
                .filter_map(|read| scene.read(&key, read, RESULTS_PER_READ))
                .collect(),
            fights: fights.filter_map(|fight| scene.fight(fight)).collect(),
            partial: scene.is_partial(),
        });
    }
    Ok(Why {
        now: timestamp(scene.now),
        explanations,
    })
}
