//! What the unit tests share.

mod fixtures;
mod players;
pub mod upstream;
mod world;

pub use self::fixtures::*;
pub use self::players::service_name;
pub use self::world::World;
