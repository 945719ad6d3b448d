//! Talking to the person at the terminal.

use std::{
    fmt::Display,
    io::{self, Write},
    path::Path,
};

use tokio::signal::unix::{Signal, SignalKind, signal};

/// Prints a result. Unlike `println!`, it carries on when the reader has gone, as `grep -m1 ready` does.
pub fn say(line: impl Display) {
    let _ = writeln!(io::stdout(), "{line}");
}

/// Prints progress or a warning.
pub fn note(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// `text` as one word for a shell, in quotes only if it needs them.
pub(crate) fn quote(text: &str) -> String {
    let plain = |c: char| c.is_ascii_alphanumeric() || "/._-:,+@".contains(c);
    if !text.is_empty() && text.chars().all(plain) {
        return text.to_owned();
    }
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// A path as one word for a shell.
pub fn quote_path(path: &Path) -> String {
    quote(&path.to_string_lossy())
}

/// SIGINT and SIGTERM.
pub(crate) struct Interrupts([Signal; 2]);

impl Interrupts {
    pub(crate) fn catch() -> io::Result<Self> {
        Ok(Self([
            signal(SignalKind::interrupt())?,
            signal(SignalKind::terminate())?,
        ]))
    }

    /// The result of `work`, or `None` if a signal comes first.
    pub(crate) async fn or<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        let [interrupt, terminate] = &mut self.0;
        tokio::select! {
            result = work => Some(result),
            _ = interrupt.recv() => None,
            _ = terminate.recv() => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shell_reads_back_what_was_quoted() {
        for text in ["/tmp/a", "", "a b", "it's", "$HOME `id` \\ \" * ~ #", "é"] {
            let script = format!("value={}; printf %s \"$value\"", quote(text));
            let output = std::process::Command::new("/bin/sh")
                .args(["-c", &script])
                .output()
                .unwrap();
            assert_eq!(String::from_utf8(output.stdout).unwrap(), text);
        }
        assert_eq!(
            quote("http://127.0.0.1:1,http://127.0.0.1:2"),
            "http://127.0.0.1:1,http://127.0.0.1:2"
        );
    }
}
