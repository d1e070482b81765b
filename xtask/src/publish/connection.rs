//! Reaching GitHub's API: its address, the token, proxies and TLS.

use std::net::IpAddr;

use anyhow::{Context, Result, ensure};
use octocrab::Octocrab;
use reqwest::{Client, Url, redirect};

use crate::http::{block_on, cryptography, loopback};

/// No message repeats the address, which could hold a password.
pub fn parse_base(text: &str) -> Result<Url> {
    let is_plain = |url: &Url| {
        matches!(url.scheme(), "http" | "https")
            && url.username().is_empty()
            && url.password().is_none()
            && url.query().is_none()
    };
    Url::parse(text).ok().filter(is_plain).context(
        "GITHUB_API_URL must look like https://api.github.com or https://HOST/api/v3, \
         without credentials",
    )
}

/// The client knows only the base's origin, so routes must carry its path.
pub fn connect(base: &Url, token: &str) -> Result<Octocrab> {
    let fits_a_header = token.bytes().all(|byte| byte.is_ascii_graphic());
    ensure!(fits_a_header, "GITHUB_TOKEN holds characters that no token has");
    let client = http_client(base, !is_this_machine(base))?;
    let builder = Octocrab::builder().base_uri(base.origin().ascii_serialization())?;
    // Building spawns a task, so it needs the runtime.
    Ok(block_on(async { builder.personal_token(token).build_with_reqwest(client) })?)
}

fn http_client(base: &Url, use_proxy_variables: bool) -> Result<Client> {
    // This fails only if a provider is installed already.
    let _ = cryptography().install_default();
    // Following a 301 would turn a POST into a GET, whose 200 would pass for success.
    let mut builder = Client::builder().redirect(redirect::Policy::none());
    // The port is the URL's.
    builder = builder.resolve_to_addrs("localhost", &loopback(0));
    if !use_proxy_variables {
        builder = builder.no_proxy();
    }
    if base.scheme() == "http" {
        // Otherwise the system's roots are loaded, and a machine without any is an error.
        builder = builder.tls_certs_only([]);
    }
    builder.build().context("cannot set up HTTPS; install CA certificates or set SSL_CERT_FILE")
}

fn is_this_machine(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    match host.parse::<IpAddr>() {
        Ok(address) => address.to_canonical().is_loopback() || address.is_unspecified(),
        Err(_) => host == "localhost" || host.ends_with(".localhost"),
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;
    use std::process::Command;

    use super::*;

    #[test]
    fn this_machine_is_known_by_all_its_names() {
        let is_local = |host| is_this_machine(&parse_base(&format!("http://{host}:8")).unwrap());
        for host in ["127.0.0.1", "127.8.0.1", "0.0.0.0", "[::1]", "[::ffff:7f00:1]", "LocalHost"] {
            assert!(is_local(host), "{host}");
        }
        for host in ["api.github.com", "localhost.example", "192.0.2.1"] {
            assert!(!is_local(host), "{host}");
        }
    }

    /// Answers one request with `name` as a header.
    fn answer_once(name: &'static str) -> String {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            let (mut stream, _) = listener.accept().unwrap();
            BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
            write!(stream, "HTTP/1.1 204 No Content\r\nserver: {name}\r\n\r\n").unwrap();
        });
        url
    }

    /// The binary cannot show this on loopback, which it never proxies. The test runs itself again
    /// to get its own environment.
    #[test]
    fn other_hosts_follow_the_proxy_variables() {
        if let Ok(expected) = std::env::var("EXPECTED_SERVER") {
            let base = parse_base(&answer_once("api")).unwrap();
            let client = http_client(&base, true).unwrap();
            let reply = block_on(async { client.get(base).send().await }).unwrap();
            return assert_eq!(reply.headers()["server"], expected);
        }
        for (no_proxy, expected) in [("", "proxy"), ("127.0.0.1", "api")] {
            let mut child = Command::new(std::env::current_exe().unwrap());
            child.arg("other_hosts_follow_the_proxy_variables").env_clear();
            child.env("HTTP_PROXY", answer_once("proxy")).env("NO_PROXY", no_proxy);
            let output = child.env("EXPECTED_SERVER", expected).output().unwrap();
            let output = String::from_utf8_lossy(&output.stdout);
            assert!(output.contains("ok. 1 passed"), "{output}");
        }
    }
}
