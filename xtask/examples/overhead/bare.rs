//! The least that a client can do: perf-gate's socket options and time stamps, and no parsing.
//!
//! It knows how long the mock's replies are, and only counts their bytes.

use std::fs;
use std::io::Write;
use std::net::Ipv4Addr;
use std::path::Path;
use std::time::SystemTime;

use anyhow::{Context, Result, bail, ensure};
use mio::net::TcpStream;
use mio::{Events, Interest, Poll, Token};
use nix::errno::Errno;
use nix::sys::socket::{setsockopt, sockopt};
use serde_json::json;
use socket2::SockRef;

use crate::figures::{milliseconds, quantile};
use crate::scenario::{Load, Workload};
use crate::{client, mock, reply};

struct Stream {
    socket: TcpStream,
    sent: SystemTime,
    /// Of the reply to the last request.
    received: usize,
}

/// Leaves its result in `folder`, as the other clients do.
pub fn run(workload: &Workload, port: u16, folder: &Path) -> Result<()> {
    let Load::Streams(count) = workload.load else { bail!("the bare loop has no timer") };
    let mut poll = Poll::new()?;
    let streams = (0..count).map(|number| Stream::open(port, &poll, Token(number)));
    let mut streams = streams.collect::<Result<Vec<_>>>()?;
    let latencies = exchange(workload, &mut poll, &mut streams)?;

    let (completed, metric) = (latencies.len(), workload.protocol.first_output());
    let result = json!({
        "completed": completed,
        "total_output_tokens": completed * reply::tokens(workload),
        "total_audio_duration_s": completed as f64 * reply::audio_seconds(workload),
        format!("median_{metric}"): quantile(latencies.clone(), 0.5),
        format!("p99_{metric}"): quantile(latencies, 0.99),
    });
    Ok(fs::write(folder.join(client::RESULT), result.to_string())?)
}

/// The time to each reply's first chunk.
fn exchange(workload: &Workload, poll: &mut Poll, streams: &mut [Stream]) -> Result<Vec<f64>> {
    let (request, reply) = (request(workload), reply::render(workload, true));
    let (head, body) = (reply.head.len(), reply.chunks.concat().len());
    let (mut events, mut buffer) = (Events::with_capacity(1024), vec![0; 256 << 10]);
    let (mut latencies, mut ended) = (Vec::new(), 0);
    streams.iter_mut().try_for_each(|stream| stream.send(&request))?;
    while ended < workload.requests {
        poll.poll(&mut events, None)?;
        for event in &events {
            let stream = &mut streams[event.token().0];
            // A whole reply fits the buffer, so one read empties the socket.
            let (length, arrived) = match mock::receive(&stream.socket, &mut buffer) {
                Err(Errno::EAGAIN) => continue,
                read => read?,
            };
            ensure!(length > 0, "the mock hung up");
            if stream.received <= head && stream.received + length > head {
                latencies.push(milliseconds(stream.sent, arrived.context("no time stamp")?));
            }
            stream.received += length;
            if stream.received == head + body {
                ended += 1;
                if ended + streams.len() <= workload.requests {
                    streams[event.token().0].send(&request)?;
                }
            }
        }
    }
    Ok(latencies)
}

/// It asks for running usage, so that it is sent the same bytes as perf-gate.
fn request(workload: &Workload) -> Vec<u8> {
    let body = json!({"stream_options": {"continuous_usage_stats": true}}).to_string();
    let (route, length) = (workload.protocol.route(), body.len());
    format!("POST {route} HTTP/1.1\r\ncontent-length: {length}\r\n\r\n{body}").into_bytes()
}

impl Stream {
    fn open(port: u16, poll: &Poll, token: Token) -> Result<Self> {
        let socket = std::net::TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
        socket.set_nonblocking(true)?;
        socket.set_nodelay(true)?;
        setsockopt(&socket, sockopt::ReceiveTimestampns, &true)?;
        let mut socket = TcpStream::from_std(socket);
        poll.registry().register(&mut socket, token, Interest::READABLE)?;
        Ok(Self { socket, sent: SystemTime::now(), received: 0 })
    }

    fn send(&mut self, request: &[u8]) -> Result<()> {
        (self.sent, self.received) = (SystemTime::now(), 0);
        self.socket.write_all(request)?;
        Ok(SockRef::from(&self.socket).set_tcp_quickack(true)?)
    }
}
