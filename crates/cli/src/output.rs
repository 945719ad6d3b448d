//! Printing an answer.

use std::{
    fmt::{Display, Write as _},
    io::{self, Write},
};

use anyhow::Result;
use serde::Serialize;

use crate::text::{Page, escape, is_active};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Format {
    Text,
    Json,
}

impl Format {
    pub fn print(self, answer: &impl Serialize, as_text: impl FnOnce() -> Page) -> Result<()> {
        match self {
            Self::Text => print(as_text()),
            Self::Json => print_json(&serde_json::to_string_pretty(answer)?),
        }
    }
}

/// Keeps the colours only for a terminal that wants them.
pub(crate) fn print(text: impl Display) -> Result<()> {
    let text = text.to_string();
    Ok(anstream::stdout().write_all(text.as_bytes())?)
}

/// JSON may hold some characters unescaped that a terminal obeys.
pub(crate) fn print_json(json: &str) -> Result<()> {
    let mut inert = String::new();
    for c in json.chars() {
        if is_active(c) && c != '\n' {
            write!(inert, "\\u{:04x}", u32::from(c))?;
        } else {
            inert.push(c);
        }
    }
    Ok(writeln!(io::stdout(), "{inert}")?)
}

/// Says something beside the answer.
pub(crate) fn note(text: impl Display) {
    let _ = writeln!(io::stderr(), "{}", escape(&text.to_string()));
}
