//! `just chaos`: every fault in a random order, again and again, with the real operators at work.

use std::{
    collections::BTreeMap,
    path::Path,
    str::FromStr,
    time::{Duration, Instant},
};

use super::{
    Fault, HARDSHIPS, OF_KUBERNETES, OF_ONE_NATS_SERVER, OF_SERVICES, OF_THREE_NATS_SERVERS, Rig,
    Setup, tenants::Tenants,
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
        &[Fault::Nothing],
    ];
    let usual = Setup {
        // Only keepalives are left to notice a silent connection.
        watch_silence: "90s",
        ..Setup::default()
    };
    let (mut three_servers, mut detours) = (usual, usual);
    (three_servers.three_nats_servers, detours.detours) = (true, true);
    let mut rounds = [
        (three_servers, OF_THREE_NATS_SERVERS.to_vec()),
        (usual, on_one_server.concat()),
        (detours, HARDSHIPS.to_vec()),
    ];
    if let Ok(names) = std::env::var("KNOCKON_CHAOS_FAULTS") {
        for (_, faults) in &mut rounds {
            faults.retain(|fault| names.split(',').any(|name| name == format!("{fault:?}")));
        }
    }
    let mut rounds = Vec::from(rounds);
    rounds.retain(|(_, faults)| !faults.is_empty());
    assert!(!rounds.is_empty(), "KNOCKON_CHAOS_FAULTS names no fault");
    let mut recoveries = BTreeMap::<Fault, Vec<Duration>>::new();
    while recoveries.is_empty() || started.elapsed() < length {
        for (mut setup, mut faults) in rounds.clone() {
            random.shuffle(&mut faults);
            setup.seed = random.u64(..);
            let mut rig = Rig::start(setup).await;
            // The real operators would not fit under the storage limit.
            if !setup.detours {
                rig.tenants = Some(Box::pin(Tenants::move_in(&rig)).await);
            }
            for fault in faults {
                let recovery = rig.suffer(fault).await;
                if let Some(tenants) = &rig.tenants {
                    tenants.converge().await;
                }
                recoveries.entry(fault).or_default().push(recovery);
            }
            if let Some(tenants) = &rig.tenants {
                tenants.assert_a_fresh_start_writes_nothing(&rig).await;
            }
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
