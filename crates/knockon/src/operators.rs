//! The operators in this binary.

use clap::{Args, Subcommand};
use knockon_sdk::{ManifestOptions, Operator, Result};

/// Every operator's name.
pub(crate) fn names() -> Vec<String> {
    let command = Choice::<ManifestOptions>::augment_subcommands(clap::Command::default());
    let operators = command.get_subcommands();
    operators
        .map(|operator| operator.get_name().to_owned())
        .collect()
}

/// An operator with its own flags, and the flags `Common` of the command that it is given to.
#[derive(Subcommand)]
pub(crate) enum Choice<Common: Args> {
    /// The example from the guide: Configs give Targets their values
    Example {
        #[command(flatten)]
        common: Common,
    },
}

impl<Common: Args> Choice<Common> {
    #[allow(clippy::unnecessary_wraps)]
    pub fn build(self) -> Result<(Vec<Operator>, Common)> {
        Ok(match self {
            Self::Example { common } => (vec![knockon_example::operator()], common),
        })
    }
}
