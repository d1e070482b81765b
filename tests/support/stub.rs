//! A server whose answers a test writes byte by byte.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

pub struct Stub {
    pub url: String,
}

impl Stub {
    /// Answers `/health` itself and other GETs and `/tokenize` with 404. `answer` gets the
    /// connection of every other POST.
    pub fn start(answer: impl Fn(&mut TcpStream) + Send + Sync + 'static) -> Self {
        Self::routed(move |line, _, stream| match line {
            _ if line.starts_with("POST") && !line.contains(" /tokenize ") => answer(stream),
            _ if line.starts_with("GET /health") => send(stream, "HTTP/1.1 200 OK\r\n\r\n"),
            _ => send(stream, "HTTP/1.1 404 Not Found\r\n\r\n"),
        })
    }

    /// `answer` gets every request's line, body and connection.
    pub fn routed(answer: impl Fn(&str, &[u8], &mut TcpStream) + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let answer = Arc::new(answer);
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let answer = answer.clone();
                std::thread::spawn(move || {
                    let (line, body) = read_whole(&stream);
                    answer(&line, &body, &mut stream);
                });
            }
        });
        Self { url }
    }
}

/// The client may have hung up, which is its own business.
pub fn send(stream: &mut TcpStream, bytes: impl AsRef<[u8]>) {
    let _ = stream.set_nodelay(true).and_then(|()| stream.write_all(bytes.as_ref()));
}

/// Starts a body that runs until the connection closes.
pub fn send_head(stream: &mut TcpStream, content_type: &str) {
    send(stream, format!("HTTP/1.1 200 OK\r\nContent-Type: {content_type}\r\n\r\n"));
}

/// Returns the request line, which is empty once the client has hung up.
pub fn read_request(stream: &TcpStream) -> String {
    read_whole(stream).0
}

fn read_whole(stream: &TcpStream) -> (String, Vec<u8>) {
    let mut reader = BufReader::new(stream);
    let head: Vec<String> =
        reader.by_ref().lines().map_while(Result::ok).take_while(|l| !l.is_empty()).collect();
    let length = head
        .iter()
        .find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
    let mut body = Vec::new();
    let _ = reader.take(length.unwrap_or(0)).read_to_end(&mut body);
    (head.into_iter().next().unwrap_or_default(), body)
}
