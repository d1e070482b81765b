//! Looking up host names, also from a static binary on a machine that has little else.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

/// `localhost` is never looked up (RFC 6761, section 6.3): without `/etc/hosts`, glibc asks DNS.
pub async fn addresses(host: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
    if host.eq_ignore_ascii_case("localhost") {
        return Ok(loopback(port).into());
    }
    Ok(tokio::net::lookup_host((host, port)).await?.collect())
}

/// IPv4 first, where most servers listen.
pub fn loopback(port: u16) -> [SocketAddr; 2] {
    [(Ipv4Addr::LOCALHOST, port).into(), (Ipv6Addr::LOCALHOST, port).into()]
}

/// A static glibc would load the modules that `nsswitch.conf` names, which are built for the
/// machine's own glibc and can crash another. Call this before any thread starts.
pub fn use_built_in_resolvers() {
    #[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
    {
        use std::ffi::{c_char, c_int};
        unsafe extern "C" {
            fn __nss_configure_lookup(database: *const c_char, services: *const c_char) -> c_int;
        }
        // SAFETY: as declared in <nss.h>. Both strings end in NUL and live for ever.
        unsafe { __nss_configure_lookup(c"hosts".as_ptr(), c"files dns".as_ptr()) };
    }
}
