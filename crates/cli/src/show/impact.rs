//! `knockon impact`.

use super::{PARTIAL, having, with};
use knockon_api::explain::{Impact, Query, Wake};

use crate::{
    kinds::Kinds,
    text::{FAINT, PLAIN, Page, STRONG, Text, WARNING},
};

pub(crate) fn impact(impact: &Impact, kinds: &Kinds) -> Page {
    let change = if impact.absent {
        "Creating "
    } else {
        "A change to "
    };
    let effect = match impact.wakes.len() {
        0 if impact.partial => "nothing that you may list.".into(),
        0 => "nothing.".into(),
        1 => "1 primary:".into(),
        count => format!("{count} primaries:"),
    };
    let mut page = Page::default();
    page.line(
        Text::plain(change)
            .and(STRONG, kinds.name_from("", &impact.object))
            .and(PLAIN, format_args!(" would wake {effect}")),
    );
    let plural = kinds.plural(&impact.object.type_);
    let row = |wake: &Wake| {
        let because = match &wake.query {
            None => "is the object".into(),
            Some(Query::Get { .. }) => "reads it by name".into(),
            Some(Query::Referrers) => format!("reads the {plural} that refer to it"),
            Some(Query::List { selector, .. }) => format!("lists {plural}{}", with(selector)),
            Some(Query::Indexed { path, value, .. }) => {
                format!("lists {plural}{}", having(path, value))
            }
            Some(Query::Served | Query::Everything) => "wakes on any change to the type".into(),
        };
        let limit = if wake.spec_only {
            " (not for a change of status)"
        } else {
            ""
        };
        [
            Text::plain(kinds.name(&wake.primary.object)),
            Text::plain(&wake.primary.object.namespace),
            Text::plain(&wake.primary.operator),
            Text::plain(because).and(FAINT, limit).and(
                WARNING,
                if wake.paused {
                    " (once it is resumed)"
                } else {
                    ""
                },
            ),
        ]
    };
    let rows: Vec<_> = impact.wakes.iter().map(row).collect();
    page.table(["PRIMARY", "NAMESPACE", "OPERATOR", "BECAUSE IT"], &rows);
    if impact.open {
        page.footnote("New labels or references in it could wake more; ask with -f FILE.");
    }
    if impact.partial {
        page.footnote(PARTIAL);
    }
    page
}
