//! Knockon's wire formats, generated from proto/.
