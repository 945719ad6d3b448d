//! Text for a terminal. Everything is escaped on its way in, so no name or error message can move
//! the cursor, change a colour or start a line.

use std::fmt::{self, Display, Write as _};

use anstyle::{AnsiColor, Style};
use unicode_width::UnicodeWidthStr;

pub(crate) const PLAIN: Style = Style::new();
pub(crate) const STRONG: Style = Style::new().bold();
pub(crate) const FAINT: Style = Style::new().dimmed();
pub(crate) const GOOD: Style = AnsiColor::Green.on_default();
pub(crate) const WARNING: Style = AnsiColor::Yellow.on_default();
pub(crate) const BAD: Style = AnsiColor::Red.on_default();

const GUTTER: usize = 3;

/// Control characters, line separators, and the marks that reorder the text around them.
pub(crate) fn is_active(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` with its active characters spelled out.
pub(crate) fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if is_active(c) {
            escaped.extend(c.escape_default());
        } else {
            escaped.push(c);
        }
    }
    escaped
}

/// Part of one line.
#[derive(Clone, Debug, Default)]
pub(crate) struct Text {
    styled: String,
    width: usize,
}

impl Text {
    pub fn new(style: Style, text: impl Display) -> Self {
        Self::default().and(style, text)
    }

    pub fn plain(text: impl Display) -> Self {
        Self::new(PLAIN, text)
    }

    #[must_use]
    pub fn and(mut self, style: Style, text: impl Display) -> Self {
        let text = escape(&text.to_string());
        if !text.is_empty() {
            self.width += text.width();
            let _ = write!(self.styled, "{style}{text}{style:#}");
        }
        self
    }

    #[must_use]
    pub fn then(mut self, other: &Self) -> Self {
        self.styled.push_str(&other.styled);
        self.width += other.width;
        self
    }
}

impl Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.styled)
    }
}

/// The widths of a table's columns. They only grow.
#[derive(Default)]
pub(crate) struct Columns(pub Vec<usize>);

impl Columns {
    pub fn fit(&mut self, row: &[Text]) {
        self.0.resize(self.0.len().max(row.len()), 0);
        for (width, cell) in self.0.iter_mut().zip(row) {
            *width = cell.width.max(*width);
        }
    }

    pub fn line(&self, row: &[Text]) -> Text {
        let (mut line, mut start) = (Text::default(), 0_usize);
        for (cell, width) in row.iter().zip(&self.0) {
            if cell.width > 0 {
                let padding = " ".repeat(start.saturating_sub(line.width));
                line = line.and(PLAIN, padding).then(cell);
            }
            start += width + GUTTER;
        }
        line
    }
}

/// Lines of text.
#[derive(Default)]
pub(crate) struct Page(Vec<Text>);

impl Page {
    pub fn line(&mut self, line: Text) {
        self.0.push(line);
    }

    /// Leaves a line free, unless the page is empty.
    pub fn gap(&mut self) {
        if !self.0.is_empty() {
            self.line(Text::default());
        }
    }

    /// Adds aligned rows.
    pub fn rows(&mut self, rows: &[Vec<Text>]) {
        let mut columns = Columns::default();
        for row in rows {
            columns.fit(row);
        }
        self.0.extend(rows.iter().map(|row| columns.line(row)));
    }

    /// Adds rows under headings, without the columns that no row fills.
    pub fn table<const N: usize>(&mut self, headings: [&str; N], rows: &[[Text; N]]) {
        if rows.is_empty() {
            return;
        }
        let is_filled = |column: &usize| rows.iter().any(|row| row[*column].width > 0);
        let filled: Vec<_> = (0..N).filter(is_filled).collect();
        let headings = headings.map(|heading| Text::new(STRONG, heading));
        let narrowed = |row: &[Text; N]| filled.iter().map(|it| row[*it].clone()).collect();
        let all = std::iter::once(&headings).chain(rows);
        self.gap();
        self.rows(&all.map(narrowed).collect::<Vec<_>>());
    }

    /// Adds a remark below everything else.
    pub fn footnote(&mut self, note: impl Display) {
        self.gap();
        self.line(Text::new(FAINT, note));
    }
}

impl Display for Page {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|line| writeln!(f, "{line}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_align_by_the_width_on_screen() {
        let row = |name, note| [Text::default(), Text::new(BAD, name), Text::plain(note)];
        let mut page = Page::default();
        page.table(
            ["UNUSED", "NAME", "NOTE"],
            &[row("日本語", "wide"), row("a\tb", "tab"), row("last", "")],
        );
        assert_eq!(
            anstream::adapter::strip_str(&page.to_string()).to_string(),
            "NAME     NOTE\n日本語   wide\na\\tb     tab\nlast\n"
        );
    }

    #[test]
    fn nothing_that_a_terminal_obeys_gets_through() {
        assert_eq!(
            Text::plain("a\u{1b}[2J\r\n\u{9b}1m\u{202e}é").to_string(),
            r"a\u{1b}[2J\r\n\u{9b}1m\u{202e}é"
        );
    }
}
