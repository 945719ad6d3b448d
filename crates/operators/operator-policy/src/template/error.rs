//! The error of a template is a message for its author.

pub type Result<T> = std::result::Result<T, String>;
