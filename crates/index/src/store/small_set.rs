//! The sets in the reference maps, most of which have one member.

use std::{cmp::Ordering, collections::BTreeSet, mem};

/// An ordered set that allocates nothing for its first member. A `BTreeSet` makes room for eleven.
pub(crate) struct SmallSet<T> {
    least: Option<T>,
    #[expect(clippy::box_collection, reason = "it halves the size of a set of one")]
    rest: Option<Box<BTreeSet<T>>>,
}

impl<T> Default for SmallSet<T> {
    fn default() -> Self {
        Self {
            least: None,
            rest: None,
        }
    }
}

impl<T: Ord> FromIterator<T> for SmallSet<T> {
    fn from_iter<I: IntoIterator<Item = T>>(members: I) -> Self {
        let mut rest = BTreeSet::from_iter(members);
        Self {
            least: rest.pop_first(),
            rest: (!rest.is_empty()).then(|| rest.into()),
        }
    }
}

impl<T: Ord> SmallSet<T> {
    pub fn insert(&mut self, member: T) {
        let Some(least) = &mut self.least else {
            self.least = Some(member);
            return;
        };
        let greater = match member.cmp(least) {
            Ordering::Less => mem::replace(least, member),
            Ordering::Equal => return,
            Ordering::Greater => member,
        };
        self.rest.get_or_insert_default().insert(greater);
    }

    pub fn remove(&mut self, member: &T) {
        if self.least.as_ref() == Some(member) {
            self.least = self.rest.as_mut().and_then(|rest| rest.pop_first());
        } else if let Some(rest) = &mut self.rest {
            rest.remove(member);
        }
        self.rest.take_if(|rest| rest.is_empty());
    }

    pub fn len(&self) -> usize {
        usize::from(self.least.is_some()) + self.rest.as_ref().map_or(0, |rest| rest.len())
    }

    pub fn is_empty(&self) -> bool {
        self.least.is_none()
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.least
            .iter()
            .chain(self.rest.as_deref().into_iter().flatten())
    }

    /// The members that are not less than `start`, in order.
    pub fn starting_at<'a>(&'a self, start: &T) -> impl Iterator<Item = &'a T> + use<'a, T> {
        let least = self.least.as_ref().filter(|least| *least >= start);
        let rest = self.rest.as_ref().map(|rest| rest.range(start..));
        least.into_iter().chain(rest.into_iter().flatten())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_behaves_like_an_ordinary_set() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut small, mut ordinary) = (SmallSet::default(), BTreeSet::new());
        for _ in 0..1000 {
            let [member, start] = [random.u8(..4), random.u8(..4)];
            if random.bool() {
                small.insert(member);
                ordinary.insert(member);
            } else {
                small.remove(&member);
                ordinary.remove(&member);
            }
            assert!(small.iter().eq(&ordinary));
            assert!(small.starting_at(&start).eq(ordinary.range(start..)));
            assert!(SmallSet::from_iter(&ordinary).iter().copied().eq(&ordinary));
            assert_eq!(small.len(), ordinary.len());
            assert_eq!(small.is_empty(), ordinary.is_empty());
        }
    }
}
