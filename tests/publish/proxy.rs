//! Posting to an Enterprise Server behind a proxy, with both on loopback.

use std::io::{BufRead, BufReader, Write, copy};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::mpsc::{Receiver, channel};

use super::*;

/// The gate never proxies `localhost`, so this needs another name for 127.0.0.1, and says nothing
/// on a machine without one. A unit test of the client covers every machine.
#[test]
#[ignore = "needs a second name for 127.0.0.1 in /etc/hosts"]
fn every_call_takes_the_proxy_unless_no_proxy_names_the_host() {
    let hosts = std::fs::read_to_string("/etc/hosts").unwrap_or_default();
    let lines = hosts.lines().map(|line| line.split('#').next().unwrap().split_whitespace());
    let ours = lines.filter(|words| words.clone().next() == Some("127.0.0.1"));
    let name =
        ours.flat_map(|words| words.skip(1)).find(|name| !name.contains("localhost")).unwrap();
    for no_proxy in ["", name] {
        let scene = Scene::new();
        let (proxy, relayed) = start_proxy(scene.github.url().replace("http://", ""));
        scene.github.state().base_path = "/api/v3".to_owned();
        let api = scene.github.url().replace("127.0.0.1", name);
        let variables = [("GITHUB_API_URL", &*api), ("HTTP_PROXY", &proxy), ("NO_PROXY", no_proxy)];
        Ran::of(scene.publish_command().envs(variables)).exits(0).says("Commented");
        let expected = if no_proxy.is_empty() { scene.count("") } else { 0 };
        assert_eq!(relayed.try_iter().filter(|url| url.starts_with(&api)).count(), expected);
    }
}

/// Passes each request on to `server`, whatever it names, and reports the URL that it named.
fn start_proxy(server: String) -> (String, Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    let (sender, relayed) = channel();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let mut request = BufReader::new(client.try_clone().unwrap());
            let mut line = String::new();
            request.read_line(&mut line).unwrap();
            let (method, url) = line.split_once(' ').unwrap();
            sender.send(url.to_owned()).unwrap();
            let mut onward = TcpStream::connect(&server).unwrap();
            write!(onward, "{method} /{}", url.splitn(4, '/').last().unwrap()).unwrap();
            let mut answer = onward.try_clone().unwrap();
            std::thread::spawn(move || copy(&mut request, &mut onward));
            let _ = copy(&mut answer, &mut client);
            let _ = client.shutdown(Shutdown::Write);
        }
    });
    (address, relayed)
}
