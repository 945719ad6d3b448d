//! The tutorial's operator as a program, with the commands `manifests` and `run`.

use knockon_app::{Dns, operator};

fn main() -> std::process::ExitCode {
    let zone = std::env::var_os("APP_ZONE_DIR").unwrap_or("zone".into());
    knockon_sdk::main(vec![operator(Dns::in_directory(zone))])
}
