//! Scripted answers from `/metrics` in, a cell's values out.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::path::Path;
use std::time::Duration;

use super::{Scrape, watch};
use crate::http::Target;
use crate::metrics;
use crate::record::Values;

/// The values from a server that gives these answers in turn, and then repeats the last.
/// An empty one never comes.
fn watched(answers: &'static [&'static str]) -> (Values, bool) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let target = Target::loopback(listener.local_addr().unwrap().port());
    std::thread::spawn(move || {
        let mut held = Vec::new();
        for (index, mut stream) in listener.incoming().flatten().enumerate() {
            let _ = stream.read(&mut [0; 1024]);
            match answers[index.min(answers.len() - 1)] {
                "" => held.push(stream),
                // The client may have hung up, which is its own business.
                body => drop(stream.write_all(format!("HTTP/1.1 200 OK\r\n\r\n{body}").as_bytes())),
            }
        }
    });
    let ((), activity) = watch(&target, || std::thread::sleep(Duration::from_millis(100)));
    (metrics::server_values(&activity), activity.was_reset)
}

#[test]
fn replicas_add_up_and_a_new_series_starts_from_zero() {
    let (values, _) = watched(&[
        "vllm_omni:audio_rtf_sum{replica=\"0\"} 5\nvllm_omni:audio_rtf_count{replica=\"0\"} 10\n",
        "vllm_omni:audio_rtf_sum{replica=\"0\"} 5.5\nvllm_omni:audio_rtf_count{replica=\"0\"} 13\n\
         vllm_omni:audio_rtf_sum{replica=\"1\"} 0.5\nvllm_omni:audio_rtf_count{replica=\"1\"} 1\n\
         not a sample\nvllm_omni:audio_ttfp_s_sum 0\nvllm_omni:audio_ttfp_s_count 0\n",
    ]);
    assert_eq!(values, Values::from([("server_audio_rtf".to_owned(), 0.25)]));
}

#[test]
fn a_counter_that_falls_voids_them_all() {
    let found = watched(&[
        "vllm_omni:prompt_tokens_total 50\nvllm_omni:generation_tokens_total 1\n",
        "vllm_omni:prompt_tokens_total 20\nvllm_omni:generation_tokens_total 9\n",
    ]);
    assert_eq!(found, (Values::new(), true));
}

#[test]
fn a_broken_or_hanging_route_gives_nothing() {
    let answers: [&[&str]; 3] = [&["<html>"], &[""], &["vllm_omni:prompt_tokens_total 50\n", ""]];
    for answers in answers {
        assert_eq!(watched(answers), (Values::new(), false));
    }
}

#[test]
fn the_omni_gauge_beats_the_engines_which_count_a_request_in_each_stage() {
    let engines =
        "vllm:num_requests_running{stage=\"0\"} 1\nvllm:num_requests_running{stage=\"1\"} 1\n";
    assert_eq!(Scrape::parse(engines).unwrap().running(), Some(2.0));
    let both = format!("{engines}vllm:omni_num_requests_running 1\n");
    assert_eq!(Scrape::parse(&both).unwrap().running(), Some(1.0));
}

#[test]
#[ignore = "needs the third-party samples that PERF_GATE_SAMPLES names"]
fn the_real_captures_are_read_on_samples() {
    let samples = std::env::var_os("PERF_GATE_SAMPLES").unwrap();
    let folder = Path::new(&samples).join("upstream-samples/wire");
    for (server, name, total) in [
        ("vllm", "vllm:request_success_total", 6.0),
        ("llama", "llamacpp:prompt_tokens_total", 242.0),
    ] {
        let text = std::fs::read_to_string(folder.join(format!("{server}-metrics.http"))).unwrap();
        let scrape = Scrape::parse(&text).unwrap();
        assert_eq!((scrape.running(), scrape.waiting()), (Some(0.0), Some(0.0)), "{server}");
        assert_eq!(scrape.total(name), Some(total));
    }
}
