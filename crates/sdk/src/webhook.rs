//! Serving and registering the webhooks that an operator declares.

pub(crate) mod registration;
mod review;
pub(crate) mod server;
