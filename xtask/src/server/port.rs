//! Choosing a port, and finding out who listens on it.

use std::collections::BTreeSet;
use std::fs;
use std::io::ErrorKind;
use std::net::{Ipv4Addr, TcpListener};

use anyhow::{Context, Result};

use super::tree::Process;

pub enum Holder {
    Ours,
    Other,
    /// There is no `/proc`, a process of ours runs as another user, or the kernel forwards the port.
    Unknown,
}

pub fn free() -> Result<u16> {
    let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).and_then(|it| it.local_addr());
    Ok(address.context("cannot find a free port")?.port())
}

/// All listeners must be ours: with `SO_REUSEPORT`, which vLLM sets, two servers can share a port.
pub fn holder(port: u16, ours: &[Process]) -> Holder {
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].map(fs::read_to_string);
    let mut unclaimed: BTreeSet<String> =
        tables.iter().flatten().flat_map(|table| listeners(table, port)).collect();
    if unclaimed.is_empty() {
        return Holder::Unknown;
    }
    let mut saw_all = true;
    for process in ours {
        match fs::read_dir(process.path("fd")) {
            Ok(files) => {
                for file in files.flatten().flat_map(|file| fs::read_link(file.path())) {
                    unclaimed.remove(file.to_string_lossy().as_ref());
                }
            }
            Err(error) => saw_all &= error.kind() != ErrorKind::PermissionDenied,
        }
    }
    match (unclaimed.is_empty(), saw_all) {
        (true, _) => Holder::Ours,
        (false, true) => Holder::Other,
        (false, false) => Holder::Unknown,
    }
}

/// The sockets that could answer on 127.0.0.1, named as in `/proc/PID/fd`.
fn listeners(table: &str, port: u16) -> Vec<String> {
    const LISTENING: &str = "0A";
    let loopback = format!("{:08X}", u32::from_ne_bytes(Ipv4Addr::LOCALHOST.octets()));
    let socket = |line: &str| {
        let fields: Vec<&str> = line.split_whitespace().collect();
        let (address, its_port) = fields.get(1)?.split_once(':')?;
        let answers = address.ends_with(&loopback) || address.bytes().all(|digit| digit == b'0');
        let matches = u16::from_str_radix(its_port, 16) == Ok(port) && *fields.get(3)? == LISTENING;
        (answers && matches).then_some(format!("socket:[{}]", fields.get(9)?))
    };
    table.lines().filter_map(socket).collect()
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn a_listener_is_ours_only_if_one_of_our_processes_holds_it() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let this = Process::read(rustix::process::getpid()).unwrap();
        assert!(matches!(holder(port, &[this]), Holder::Ours));
        assert!(matches!(holder(port, &[]), Holder::Other));
    }
}
