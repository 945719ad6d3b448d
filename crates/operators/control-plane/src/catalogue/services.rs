//! The entries. A regular service is a function in `regular`; one with hooks sits beside them.

mod infrastructure;
mod ironic;
mod nova;
mod ovn;
mod regular;
mod storage;
mod telemetry;
mod user_facing;

use super::service::Service;

pub(super) fn all() -> Vec<Service> {
    vec![
        infrastructure::dns(),
        infrastructure::rabbitmq(),
        infrastructure::galera(),
        infrastructure::memcached(),
        infrastructure::redis(),
        ovn::ovn(),
        regular::keystone(),
        user_facing::client(),
        regular::placement(),
        storage::glance(),
        storage::cinder(),
        regular::neutron(),
        nova::nova(),
        regular::heat(),
        ironic::ironic(),
        storage::manila(),
        user_facing::horizon(),
        telemetry::telemetry(),
        regular::barbican(),
        regular::octavia(),
        regular::designate(),
        storage::swift(),
        regular::watcher(),
        regular::cyborg(),
    ]
}
