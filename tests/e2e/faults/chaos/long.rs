//! `just chaos`: every fault in a random order, again and again, with the real operators at work.

use std::{
    collections::BTreeMap,
    path::Path,
    str::FromStr,
    time::{Duration, Instant},
};

use super::{
    Fault, OF_KUBERNETES, OF_ONE_NATS_SERVER, OF_SERVICES, OF_THREE_NATS_SERVERS, Rig, Setup,
    tenants::Tenants,
};

/// The value of an environment variable, if it is set.
pub fn setting<T: FromStr>(name: &str) -> Option<T> {
    let text = std::env::var(name).ok()?;
    let value = text.parse().ok();
    Some(value.unwrap_or_else(|| panic!("{name} must be a whole number, not {text:?}")))
}

/// What a reader of the figures needs to know of the build and the machine.
pub fn conditions() -> String {
    let program = Path::new(env!("CARGO_BIN_EXE_knockon"));
    let build = program.parent().unwrap().file_name().unwrap().display();
    let cores = std::thread::available_parallelism().unwrap();
    let load = std::fs::read_to_string("/proc/loadavg").unwrap_or("unknown".into());
    let load: Vec<_> = load.split(' ').take(2).collect();
    format!(
        "{build} build, {cores} cores, load over 1 and 5 minutes {}",
        load.join(" and ")
    )
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "takes minutes; run it with `just chaos`"]
async fn measure_recovery_from_every_fault() {
    let seed = setting("KNOCKON_CHAOS_SEED").unwrap_or_else(|| fastrand::u64(..));
    let length = Duration::from_mins(setting("KNOCKON_CHAOS_MINUTES").unwrap_or(10));
    eprintln!("KNOCKON_CHAOS_SEED={seed}");
    let (mut random, started) = (fastrand::Rng::with_seed(seed), Instant::now());
    let on_one_server = [
        &OF_SERVICES[..],
        &OF_ONE_NATS_SERVER,
        &OF_KUBERNETES,
        &[Fault::NatsDiskFull, Fault::Nothing],
    ];
    let rounds = [
        (true, OF_THREE_NATS_SERVERS.to_vec()),
        (false, on_one_server.concat()),
    ];
    let mut recoveries = BTreeMap::<Fault, Vec<Duration>>::new();
    while recoveries.is_empty() || started.elapsed() < length {
        for (three_nats_servers, mut faults) in rounds.clone() {
            random.shuffle(&mut faults);
            let setup = Setup {
                three_nats_servers,
                // These operators watch dozens of quiet types, each reopened this often.
                watch_silence: "30s",
                seed: random.u64(..),
                ..Setup::default()
            };
            let mut rig = Rig::start(setup).await;
            rig.tenants = Some(Box::pin(Tenants::move_in(&rig)).await);
            let tenants = rig.tenants.as_ref().unwrap();
            for fault in faults {
                let recovery = rig.suffer(fault).await;
                tenants.converge().await;
                recoveries.entry(fault).or_default().push(recovery);
            }
            tenants.assert_a_fresh_start_writes_nothing(&rig).await;
        }
    }

    println!("\nSeconds until every Mirror was right ({})", conditions());
    println!("{:<24}{:>6}{:>8}{:>8}", "Fault", "Times", "Median", "Worst");
    for (fault, mut times) in recoveries {
        times.sort();
        let (fault, count) = (format!("{fault:?}"), times.len());
        let [median, worst] = [count / 2, count - 1].map(|n| times[n].as_secs_f64());
        println!("{fault:<24}{count:>6}{median:>8.1}{worst:>8.1}");
    }
}
