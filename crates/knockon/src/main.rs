//! The `knockon` command.

fn main() {}
