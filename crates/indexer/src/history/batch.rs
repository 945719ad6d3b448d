//! Packing runs into messages, and finding them there. No I/O.

use std::collections::BTreeSet;

use knockon_core::{PastRun, Time, compress, decompress};
use knockon_index::history::tags;
use knockon_proto::v1::{self, HistoryBatch};
use prost::Message;

/// A batch is closed at this size before compression, since a search unpacks all of it for one run.
const BATCH_BYTES: usize = 32 << 10;

/// Each batch, with the number of its runs.
pub(super) fn pack(runs: &[PastRun]) -> Vec<(HistoryBatch, usize)> {
    let (mut batches, mut runs) = (Vec::new(), runs.iter().peekable());
    while runs.peek().is_some() {
        let (mut batch, mut wire) = (HistoryBatch::default(), v1::PastRuns::default());
        let mut bytes = 0;
        while bytes < BATCH_BYTES
            && let Some(run) = runs.next()
        {
            batch.tags.extend(tags(run));
            batch.ended_at = batch.ended_at.max(run.ended_at.0);
            let run = v1::PastRun::from(run);
            bytes += run.encoded_len();
            wire.runs.push(run);
        }
        batch.tags.sort_unstable();
        batch.tags.dedup();
        if let Ok(packed) = compress(&wire.encode_to_vec()) {
            batch.packed_runs = packed.into();
            batches.push((batch, wire.runs.len()));
        }
    }
    batches
}

/// As [`Archive::find`](knockon_index::history::Archive::find), in batches that come latest first.
/// One that is damaged has no runs.
pub(super) fn find<'a>(
    batches: impl Iterator<Item = &'a HistoryBatch>,
    tags: &BTreeSet<u32>,
    since: Time,
    most: usize,
    wanted: &dyn Fn(&PastRun) -> bool,
) -> Vec<PastRun> {
    let mut found = Vec::new();
    if tags.is_empty() {
        return found;
    }
    for batch in batches {
        if batch.ended_at < since.0 || !batch.tags.iter().any(|it| tags.contains(it)) {
            continue;
        }
        let plain = decompress(&batch.packed_runs).unwrap_or_default();
        let wire = v1::PastRuns::decode(&*plain).unwrap_or_default();
        let runs = wire.runs.into_iter().map(PastRun::from);
        found.extend(runs.filter(|it| it.ended_at >= since && wanted(it)));
        if found.len() >= most {
            break;
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use knockon_core::{
        Action, Cause, ObjectKey, ObjectName, Outcome, RunKey, TypeKey, Version, Written,
    };

    use super::*;

    fn run(n: u64) -> PastRun {
        let subject = ObjectKey {
            type_key: TypeKey::local("example.knockon.dev", "v1", "targets"),
            name: ObjectName::new("default", &format!("target-{n}")),
        };
        PastRun {
            key: RunKey {
                operator: "example".into(),
                primary: subject.name.clone(),
            },
            cause: Cause::Retry,
            change: None,
            outcome: Outcome::Failed("no".into()),
            no_retry: true,
            started_at: Time(n),
            ended_at: Time(n + 1),
            trace: None,
            writes: vec![Written {
                key: subject.clone(),
                action: Action::Updated,
                version: Version::from(n),
                in_reply: false,
                trace: None,
            }],
            read_from: vec![(subject.type_key.clone(), "default".into())],
            subject,
        }
    }

    #[test]
    fn a_run_comes_back_whole_from_the_one_batch_that_has_it() {
        let runs: Vec<_> = (0..1000).map(run).collect();
        let packed = pack(&runs);
        assert_eq!(packed.iter().map(|it| it.1).sum::<usize>(), runs.len());
        let unpacked = |since| {
            let (batches, tags) = (packed.iter().map(|it| &it.0), tags(&runs[500]).collect());
            find(batches, &tags, Time(since), usize::MAX, &|_| true)
        };
        assert!(unpacked(0).contains(&runs[500]) && unpacked(0).len() < 250);
        assert_eq!(unpacked(501)[0], runs[500]);
    }

    #[test]
    fn a_damaged_batch_hides_no_other() {
        let (whole, _) = pack(&[run(1)]).remove(0);
        let damaged = HistoryBatch {
            packed_runs: whole.packed_runs.slice(1..),
            ..whole.clone()
        };
        let (batches, tags) = ([&damaged, &whole].into_iter(), tags(&run(1)).collect());
        assert_eq!(find(batches, &tags, Time(0), 1, &|_| true), [run(1)]);
    }
}
