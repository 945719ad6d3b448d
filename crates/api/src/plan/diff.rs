//! Unified diffs, by Myers' algorithm. Every operator links this, so it takes no library.

const CONTEXT: usize = 3;
/// Past this many differing lines, the rest is shown as replaced whole.
const MOST_EDITS: usize = 2000;

/// A line, after its `-`, `+` or space.
type Step<'a> = (char, &'a str);

/// The hunks that turn `old` into `new`, a line each.
pub(super) fn unified(old: &str, new: &str) -> Vec<String> {
    let [old, new] = [old, new].map(|it| it.lines().collect::<Vec<_>>());
    let steps = shortest(&old, &new).unwrap_or_else(|| {
        let removed = old.iter().map(|it| ('-', *it));
        removed.chain(new.iter().map(|it| ('+', *it))).collect()
    });
    let changed: Vec<_> = (0..steps.len()).filter(|it| steps[*it].0 != ' ').collect();
    let mut lines = Vec::new();
    for hunk in changed.chunk_by(|a, b| b - a <= 2 * CONTEXT + 1) {
        let start = hunk[0].saturating_sub(CONTEXT);
        let end = steps.len().min(hunk[hunk.len() - 1] + CONTEXT + 1);
        let [old, new] = ['+', '-'].map(|other| {
            let count = |steps: &[Step<'_>]| steps.iter().filter(|it| it.0 != other).count();
            let length = count(&steps[start..end]);
            let first = count(&steps[..start]) + usize::from(length > 0);
            format!("{first},{length}")
        });
        lines.push(format!("@@ -{old} +{new} @@"));
        let shown = steps[start..end].iter();
        lines.extend(shown.map(|(sign, line)| format!("{sign}{line}")));
    }
    lines
}

fn shortest<'a>(old: &[&'a str], new: &[&'a str]) -> Option<Vec<Step<'a>>> {
    // `reach[edits][removed]` is how far into `old` that many edits get, if that many are removals.
    let mut reach: Vec<Vec<usize>> = Vec::new();
    let in_new = |x: usize, edits: usize, removed: usize| x + edits - 2 * removed;
    let is_insertion = |last: &[usize], removed: usize| {
        removed == 0 || (removed < last.len() && last[removed - 1] < last[removed])
    };
    let mut removed = 'search: loop {
        let edits = reach.len();
        if edits > MOST_EDITS {
            return None;
        }
        let mut row = Vec::new();
        for removed in 0..=edits {
            let mut x = match reach.last() {
                None => 0,
                Some(last) if is_insertion(last, removed) => last[removed],
                Some(last) => last[removed - 1] + 1,
            };
            while x < old.len() && new.get(in_new(x, edits, removed)) == Some(&old[x]) {
                x += 1;
            }
            if x == old.len() && in_new(x, edits, removed) == new.len() {
                break 'search removed;
            }
            row.push(x);
        }
        reach.push(row);
    };
    let (mut steps, mut x) = (Vec::new(), old.len());
    for (edits, last) in reach.iter().enumerate().rev() {
        let inserts = is_insertion(last, removed);
        removed -= usize::from(!inserts);
        let from = last[removed];
        let same = old[from + usize::from(!inserts)..x].iter().rev();
        steps.extend(same.map(|it| (' ', *it)));
        steps.push(if inserts {
            ('+', new[in_new(from, edits, removed)])
        } else {
            ('-', old[from])
        });
        x = from;
    }
    steps.extend(old[..x].iter().rev().map(|it| (' ', *it)));
    steps.reverse();
    Some(steps)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_steps_lead_from_any_text_to_any_other() {
        let texts: Vec<Vec<&str>> = (1..128_u32)
            .map(|n| (0..n.ilog2()).map(move |bit| ["a", "b"][(n >> bit & 1) as usize]))
            .map(Iterator::collect)
            .collect();
        for (old, new) in texts.iter().flat_map(|a| texts.iter().map(move |b| (a, b))) {
            let steps = shortest(old, new).unwrap();
            let without = |sign| -> Vec<_> {
                let kept = steps.iter().filter(|it| it.0 != sign);
                kept.map(|it| it.1).collect()
            };
            assert_eq!((&without('+'), &without('-')), (old, new));
        }
    }

    #[test]
    fn distant_changes_get_a_hunk_each() {
        let old = "a b c d e f g h i j k".replace(' ', "\n");
        let new = old.replace('b', "B").replace("\nk", "");
        assert_eq!(
            unified(&old, &new).join("|"),
            "@@ -1,5 +1,5 @@| a|-b|+B| c| d| e|@@ -8,4 +8,3 @@| h| i| j|-k"
        );
        assert_eq!(unified("", "a"), ["@@ -0,0 +1,1 @@", "+a"]);
    }
}
