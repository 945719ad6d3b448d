//! Which ServiceAccount may be which NATS user.

use anyhow::{Result, ensure};
use knockon_bus::{callout::Access, user_of};
use knockon_core::spec::ServiceAccountName;
use knockon_kube::rbac::{INDEXER, WATCHER};

/// What `account` gets as `user`, where the platform runs in `namespace`.
pub(crate) fn access(account: &ServiceAccountName, user: &str, namespace: &str) -> Result<Access> {
    let platform = (account.namespace == namespace).then_some(account.name.as_str());
    match (platform, user) {
        (Some(WATCHER), "watcher") | (Some(INDEXER), "indexer") => Ok(Access::State),
        (Some(INDEXER), "indexer-work") => Ok(Access::Work),
        _ => {
            let own = user_of(account);
            ensure!(
                user == own,
                "the ServiceAccount {account} must log in as {own}"
            );
            Ok(Access::OwnWork)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_platforms_own_accounts_get_more_than_their_own_work() {
        for (namespace, name, user, expected) in [
            ("home", WATCHER, "watcher", Some(Access::State)),
            ("home", INDEXER, "indexer", Some(Access::State)),
            ("home", INDEXER, "indexer-work", Some(Access::Work)),
            ("home", WATCHER, "indexer-work", None),
            ("home", "knockon-example", "watcher", None),
            ("other", WATCHER, "watcher", None),
            ("other", "sync.v2", "other_sync_v2", Some(Access::OwnWork)),
            ("other", "sync", "home_sync", None),
            ("other", "sync", "", None),
        ] {
            let (namespace, name) = (namespace.into(), name.into());
            let account = ServiceAccountName { namespace, name };
            assert_eq!(
                access(&account, user, "home").ok(),
                expected,
                "{account} as {user}"
            );
        }
    }
}
