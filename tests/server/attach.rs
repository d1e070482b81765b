//! `--url`: measuring a server that someone else runs.

use std::net::SocketAddr;
use std::sync::Arc;

use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;

use super::fixture::{BARE_SPEECH_SERVER, Stub, stored_text, suite};
use crate::support::{Project, Ran, Sim};

const KEY: &str = "key-of-the-server";

fn project() -> Project {
    suite("touch started", r#"stop_command = ["touch", "stopped"]"#)
}

fn start_sim() -> Sim {
    Sim::start(&format!("--speed 20 --model tts --api-key {KEY}"))
}

/// Ends TLS in front of `sim`, with a certificate that it writes to `ca.pem`.
fn start_tls_proxy(project: &Project, sim: &Sim) -> u16 {
    let address: SocketAddr = sim.url().trim_start_matches("http://").parse().unwrap();
    let issued = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    project.write("ca.pem", issued.cert.pem());
    let key = PrivatePkcs8KeyDer::from(issued.signing_key.serialize_der());
    #[expect(deprecated, reason = "ring is the only provider that the gate is built with")]
    let config = ServerConfig::builder().with_no_client_auth();
    let config = config.with_single_cert(vec![issued.cert.der().clone()], key.into()).unwrap();
    let acceptor = TlsAcceptor::from(Arc::new(config));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let port = listener.local_addr().unwrap().port();
    let serve = async move {
        while let Ok((client, _)) = listener.accept().await {
            let handshake = acceptor.accept(client);
            tokio::spawn(async move {
                let mut client = handshake.await?;
                let mut server = tokio::net::TcpStream::connect(address).await?;
                tokio::io::copy_bidirectional(&mut client, &mut server).await
            });
        }
    };
    std::thread::spawn(move || runtime.block_on(serve));
    port
}

#[test]
fn over_http_with_a_key_and_the_server_is_left_running() {
    let project = project();
    let mut sim = start_sim();
    let arguments = format!("run --url {}/v1 --out out", sim.url());
    project.run(&arguments).exits(4).says("401").says("OPENAI_API_KEY");

    Ran::of(project.command(&arguments).env("OPENAI_API_KEY", KEY)).exits(3).never_says(KEY);
    let manifest = project.json("out/manifest.json");
    assert_eq!(manifest["measurements"][0]["completed"], 4);
    assert_eq!(manifest["simulated"], true);
    assert!(manifest["starts"][0]["startup_s"].is_null());
    assert!(!stored_text(&project, "out").contains(KEY));
    assert!(sim.process.try_wait().unwrap().is_none());
    assert!(!project.path("started").exists() && !project.path("stopped").exists());
}

#[test]
fn over_https_only_with_a_trusted_certificate() {
    let project = project();
    let sim = start_sim();
    let port = start_tls_proxy(&project, &sim);
    let mut gate = project.command(&format!("run --url https://127.0.0.1:{port} --out out"));
    Ran::of(gate.env("OPENAI_API_KEY", KEY)).exits(4).says("TLS failed");
    Ran::of(gate.env("SSL_CERT_FILE", project.path("ca.pem"))).exits(3);
    assert_eq!(project.json("out/manifest.json")["measurements"][0]["completed"], 4);
}

#[test]
fn only_health_is_required() {
    let (project, stub) = (project(), Stub::on(0, BARE_SPEECH_SERVER));
    project.run(&format!("run --url {} --out out", stub.url())).exits(3);
    assert_eq!(project.json("out/manifest.json")["simulated"], false);
}

#[test]
fn an_unhealthy_server_or_another_model_is_not_measured() {
    let another = &[("/health", ""), ("/v1/models", r#"{"data":[{"id":"another"}]}"#)];
    for (stub, words) in [(Stub::on(0, &[]), "is not ready"), (Stub::on(0, another), "`another`")] {
        project().run(&format!("run --url {} --out out", stub.url())).exits(4).says(words);
        assert!(!stub.paths().contains(&"/v1/audio/speech".to_owned()));
    }
}

#[test]
fn a_websocket_goes_over_tls_too() {
    let (project, sim) = (Project::empty(), start_sim());
    let port = start_tls_proxy(&project, &sim);
    let flags = "--backend openai-realtime-chat --input-seconds 0.4 --output-len 16 --input-len 9 --num-prompts 2";
    let mut bench = project.command(&format!("bench --base-url https://127.0.0.1:{port} {flags}"));
    bench.env("OPENAI_API_KEY", KEY).env("SSL_CERT_FILE", project.path("ca.pem"));
    Ran::of(&mut bench).exits(0).says("2 of 2 requests completed").says("The server spoke");
}
