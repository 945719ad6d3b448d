//! What functions share while the templates of one policy run.

use std::ops::BitOrAssign;
use std::rc::Rc;

use serde_json::Value as Json;

use super::budget::Budget;
use super::error::Result;
use super::lookup::{Cluster, Lookup};
use super::value::{Dict, Heap, Value};

const MAX_LOOKUPS: usize = 256;

/// What a rendered string depends on.
#[derive(Clone, Copy, Default)]
pub struct Trace {
    /// A Secret was read.
    pub secret: bool,
    /// A key or an object was missing, or a list of objects was empty.
    pub missed: bool,
    /// The clock or chance played a part, so the next evaluation may differ.
    pub volatile: bool,
}

impl BitOrAssign for Trace {
    fn bitor_assign(&mut self, other: Self) {
        self.secret |= other.secret;
        self.missed |= other.missed;
        self.volatile |= other.volatile;
    }
}

pub struct Context<'c> {
    pub budget: Budget,
    /// That of the string being rendered.
    pub trace: Trace,
    /// That of every string that changed a dict, which another may read through a variable.
    pub stored: Trace,
    /// A value from a Secret was put into a dict, and any list or dict may hold that one.
    pub holds_secret: bool,
    /// How far upstream, which renders a YAML document, has indented the string's lines.
    pub margin: usize,
    pub heap: Heap,
    cluster: &'c mut dyn Cluster,
    answers: Vec<(Lookup, Rc<[Json]>)>,
    lookups_left: usize,
}

impl<'c> Context<'c> {
    pub fn new(cluster: &'c mut dyn Cluster) -> Self {
        Self {
            budget: Budget::new(),
            trace: Trace::default(),
            stored: Trace::default(),
            holds_secret: false,
            margin: 0,
            heap: Heap::default(),
            cluster,
            answers: Vec::new(),
            lookups_left: MAX_LOOKUPS,
        }
    }

    pub fn get(&mut self, dict: &Dict, key: &str) -> Option<Value> {
        let value = dict.borrow().get(key).cloned();
        self.trace.missed |= value.is_none();
        value
    }

    /// What `lookup` finds, and whether it had been asked before.
    pub fn read(&mut self, lookup: &Lookup) -> Result<(Rc<[Json]>, bool)> {
        if let Some((_, found)) = self.answers.iter().find(|(asked, _)| asked == lookup) {
            return Ok((Rc::clone(found), true));
        }
        let found: Rc<[Json]> = self.ask(|cluster| cluster.read(lookup))?.into();
        self.answers.push((lookup.clone(), Rc::clone(&found)));
        Ok((found, false))
    }

    pub fn ask<T>(&mut self, request: impl FnOnce(&mut dyn Cluster) -> Result<T>) -> Result<T> {
        self.lookups_left = self
            .lookups_left
            .checked_sub(1)
            .ok_or_else(|| format!("the policy makes more than {MAX_LOOKUPS} lookups"))?;
        self.budget.off_the_clock(|| request(&mut *self.cluster))
    }
}
