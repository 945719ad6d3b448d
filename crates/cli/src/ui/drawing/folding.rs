//! Which objects share a box, so that 500 readers of one Secret are still a picture.

use std::collections::{BTreeMap, BTreeSet};

use knockon_api::explain::ObjectRef;

/// Up to so many objects that are reached in the same way get a box each.
pub(super) const MAX_ALIKE: usize = 8;
/// More than those get a box for each type, up to so many.
pub(super) const MAX_TYPES: usize = 12;
pub(super) const MAX_BOXES: usize = 60;

/// From where to where a change flows, and whether by a write.
pub(super) type Flows<'a> = BTreeMap<(&'a ObjectRef, &'a ObjectRef), bool>;
type Group<'a> = Vec<&'a ObjectRef>;
/// Each neighbour, whether changes flow to it, and whether by a write.
type Neighbours<'a> = BTreeSet<(&'a ObjectRef, bool, bool)>;

/// The boxes, with `root` first and the nearest next, and how many objects are left without one.
pub(super) fn fold<'a>(root: &'a ObjectRef, flows: &Flows<'a>) -> (Vec<Group<'a>>, usize) {
    let mut neighbours = BTreeMap::<_, Neighbours<'a>>::new();
    for (&(from, to), &is_write) in flows {
        neighbours
            .entry(from)
            .or_default()
            .insert((to, true, is_write));
        neighbours
            .entry(to)
            .or_default()
            .insert((from, false, is_write));
    }
    // Breadth first, a ring at a time.
    let (mut boxes, mut ring) = (vec![vec![root]], BTreeSet::from([root]));
    let mut reached = ring.clone();
    while !ring.is_empty() {
        let around = ring.iter().filter_map(|it| neighbours.get(it)).flatten();
        let next: BTreeSet<_> = around
            .map(|it| it.0)
            .filter(|it| !reached.contains(it))
            .collect();
        // Only the way in counts, and the drawing does not go on behind a folded box.
        let mut alike = BTreeMap::<Neighbours<'a>, Group<'a>>::new();
        for &object in &next {
            let ways_in = neighbours.get(object).into_iter().flatten();
            let ways_in = ways_in.filter(|it| ring.contains(it.0)).copied();
            alike.entry(ways_in.collect()).or_default().push(object);
        }
        let groups: Vec<_> = alike.into_values().flat_map(split).collect();
        ring = groups
            .iter()
            .filter(|it| it.len() == 1)
            .flatten()
            .copied()
            .collect();
        reached.extend(next);
        boxes.extend(groups);
    }
    boxes.truncate(MAX_BOXES);
    let drawn: usize = boxes.iter().map(Vec::len).sum();
    (boxes, neighbours.len().saturating_sub(drawn))
}

/// `alike` is sorted by type.
fn split(alike: Group<'_>) -> Vec<Group<'_>> {
    if alike.len() <= MAX_ALIKE {
        return alike.into_iter().map(|it| vec![it]).collect();
    }
    let mut by_type: Vec<_> = alike
        .chunk_by(|a, b| a.type_ == b.type_)
        .map(<[_]>::to_vec)
        .collect();
    if by_type.len() > MAX_TYPES {
        let rest = by_type.split_off(MAX_TYPES - 1);
        by_type.push(rest.concat());
    }
    by_type
}
