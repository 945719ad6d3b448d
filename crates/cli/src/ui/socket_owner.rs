//! Which user is at the other end of a loopback connection, from Linux's tables of sockets.

use std::{
    fs,
    net::{IpAddr, Ipv4Addr, SocketAddr},
};

const ROOT: u32 = 0;
/// A table is read in parts, so a row can be missed while others come and go.
const READINGS: usize = 3;

/// Whether `client` is a socket of root, or of the user who listens on `server`. Where the system
/// has no such tables, the link's secret is the only guard.
pub(super) fn is_ours(client: SocketAddr, server: SocketAddr) -> bool {
    let mut has_tables = false;
    for _ in 0..READINGS {
        let tables = ["/proc/net/tcp", "/proc/net/tcp6"].map(fs::read_to_string);
        let tables: String = tables.into_iter().flatten().collect();
        let own = owner(&tables, server, (Ipv4Addr::UNSPECIFIED, 0).into());
        has_tables |= own.is_some();
        if let (Some(own), Some(theirs)) = (own, owner(&tables, client, server)) {
            return [own, ROOT].contains(&theirs);
        }
    }
    !has_tables
}

fn owner(tables: &str, local: SocketAddr, remote: SocketAddr) -> Option<u32> {
    tables.lines().find_map(|row| {
        let fields: Vec<_> = row.split_whitespace().collect();
        let [_, from, to, _, _, _, _, uid, _, inode, ..] = fields[..] else {
            return None;
        };
        // A closed socket has no inode, and shows as root's.
        let is_it = inode != "0" && address(from)? == local && address(to)? == remote;
        uid.parse().ok().filter(|_| is_it)
    })
}

/// Reads the likes of `0100007F:1F90`, where each 32 bits are in the machine's byte order.
fn address(text: &str) -> Option<SocketAddr> {
    let (host, port) = text.split_once(':')?;
    let mut bytes = Vec::new();
    for start in (0..host.len()).step_by(8) {
        bytes.extend(
            u32::from_str_radix(host.get(start..start + 8)?, 16)
                .ok()?
                .to_ne_bytes(),
        );
    }
    let host = match <[u8; 4]>::try_from(bytes) {
        Ok(four) => IpAddr::from(four),
        Err(more) => IpAddr::from(<[u8; 16]>::try_from(more).ok()?).to_canonical(),
    };
    Some((host, u16::from_str_radix(port, 16).ok()?).into())
}

#[cfg(all(test, target_os = "linux", target_endian = "little"))]
mod tests {
    use std::net::{TcpListener, TcpStream};

    use super::*;

    #[test]
    fn an_open_socket_of_either_family_has_an_owner() {
        let (v4, v6) = ("0100007F", "0000000000000000FFFF00000100007F");
        let tables = format!(
            "  sl  local_address rem_address   st tx_queue rx_queue tr tm->when retrnsmt   uid  timeout inode\n\
             0: {v4}:0001 {v4}:0050 01 0:0 0:0 0 1000 0 77 1\n\
             1: {v4}:0002 {v4}:0050 06 0:0 0:0 0 0 0 0 1\n\
             0: {v6}:0003 {v6}:0050 01 0:0 0:0 0 1001 0 78 1\n"
        );
        let at = |port| SocketAddr::from((Ipv4Addr::LOCALHOST, port));
        let owners = [1, 2, 3, 4].map(|port| owner(&tables, at(port), at(80)));
        assert_eq!(owners, [Some(1000), None, Some(1001), None]);
    }

    #[test]
    fn a_connection_that_cannot_be_found_is_not_ours() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = listener.local_addr().unwrap();
        let client = TcpStream::connect(server).unwrap();
        assert!(is_ours(client.local_addr().unwrap(), server));
        assert!(!is_ours((Ipv4Addr::LOCALHOST, 1).into(), server));
    }
}
