//! `kernelflow completions`.

use std::io::{self, Write};

use clap::Command;
use clap_complete::Shell;

use crate::error::Error;

/// Print the script that completes these commands in a shell
#[derive(clap::Args)]
#[command(after_help = "For bash, add this to ~/.bashrc:  source <(kernelflow completions bash)")]
pub(super) struct Completions {
    #[arg(ignore_case = true)]
    shell: Shell,
}

impl Completions {
    pub(super) fn print(&self, mut command: Command) -> Result<(), Error> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command, "kernelflow", &mut script);
        io::stdout().write_all(&script).map_err(Error::io("standard output"))
    }
}
