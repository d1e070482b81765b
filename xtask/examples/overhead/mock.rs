//! A server of one thread that streams on a fixed schedule and logs when it really did so.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::io::{ErrorKind, IoSliceMut, Write};
use std::net::Ipv4Addr;
use std::os::fd::AsRawFd;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use mio::net::{TcpListener, TcpStream};
use mio::{Events, Interest, Poll, Token};
use nix::errno::Errno;
use nix::sys::socket::{self, Backlog, ControlMessageOwned, MsgFlags, sockopt};
use serde_json::Value;

use crate::reply::{self, Reply};
use crate::scenario::Workload;
use crate::session::{Piece, Session, Step};

const GAP: Duration = Duration::from_millis(10);
const LONGEST_SLEEP: Duration = Duration::from_millis(20);
/// Keeps a backlog of chunks from holding up new requests.
const WRITES_BETWEEN_POLLS: usize = 64;
const LISTENER: Token = Token(usize::MAX);

#[derive(Default)]
pub struct Log {
    pub requests: Vec<Times>,
    pub pieces: Vec<Piece>,
    pub most_streams: usize,
}

/// On the wall clock, which is the one that the kernel stamps packets with.
pub struct Times {
    /// When the kernel received the request's last bytes, however late the mock read them. In a
    /// session, those are of the last piece of input.
    pub arrived: SystemTime,
    pub due: SystemTime,
    /// Just before the write of the reply's timed chunk.
    pub written: SystemTime,
}

pub fn listen() -> Result<TcpListener> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0).into())?;
    // Accepted sockets inherit the option.
    socket::setsockopt(&listener, sockopt::ReceiveTimestampns, &true)?;
    socket::listen(&listener, Backlog::MAXALLOWABLE)?;
    Ok(listener)
}

pub struct Replies {
    plain: Reply,
    with_running_usage: Reply,
}

impl Replies {
    pub fn new(workload: &Workload) -> Self {
        let render = |running_usage| reply::render(workload, running_usage);
        Self { plain: render(false), with_running_usage: render(true) }
    }
}

pub fn serve(
    mut listener: TcpListener,
    workload: &Workload,
    replies: &Replies,
    stop: &AtomicBool,
) -> Result<Log> {
    let mut poll = Poll::new()?;
    poll.registry().register(&mut listener, LISTENER, Interest::READABLE)?;
    let mut events = Events::with_capacity(256);
    let mut server = Server {
        workload,
        replies,
        connections: Vec::new(),
        schedule: BinaryHeap::new(),
        buffer: vec![0; 64 * 1024],
        log: Log::default(),
    };
    while !stop.load(Ordering::Relaxed) {
        match poll.poll(&mut events, Some(server.sleep())) {
            Err(error) if error.kind() == ErrorKind::Interrupted => continue,
            polled => polled?,
        }
        for event in &events {
            match event.token() {
                LISTENER => server.accept(&listener, &poll)?,
                Token(number) => server.attend(number)?,
            }
        }
        server.write_due();
    }
    Ok(server.log)
}

struct Server<'a> {
    workload: &'a Workload,
    replies: &'a Replies,
    /// A number is never reused, so that a chunk cannot go to a later connection.
    connections: Vec<Option<Connection<'a>>>,
    /// When each open stream's next chunk is due, with the number of its connection.
    schedule: BinaryHeap<Reverse<(SystemTime, usize)>>,
    buffer: Vec<u8>,
    log: Log,
}

struct Connection<'a> {
    socket: TcpStream,
    received: Vec<u8>,
    /// What the socket had no room for.
    unsent: VecDeque<u8>,
    stream: Option<Stream<'a>>,
    /// Once it is a WebSocket.
    session: Option<Session>,
}

struct Stream<'a> {
    reply: &'a Reply,
    arrived: SystemTime,
    next_chunk: usize,
}

impl<'a> Server<'a> {
    fn sleep(&self) -> Duration {
        let Some(Reverse((due, _))) = self.schedule.peek() else { return LONGEST_SLEEP };
        due.duration_since(SystemTime::now()).unwrap_or_default().min(LONGEST_SLEEP)
    }

    fn accept(&mut self, listener: &TcpListener, poll: &Poll) -> Result<()> {
        loop {
            let mut socket = match listener.accept() {
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(()),
                accepted => accepted.context("the mock cannot accept a connection")?.0,
            };
            socket.set_nodelay(true)?;
            let token = Token(self.connections.len());
            poll.registry().register(
                &mut socket,
                token,
                Interest::READABLE | Interest::WRITABLE,
            )?;
            let (received, unsent, stream, session) = Default::default();
            self.connections.push(Some(Connection { socket, received, unsent, stream, session }));
        }
    }

    fn attend(&mut self, number: usize) -> Result<()> {
        while let Some(connection) = &mut self.connections[number] {
            connection.flush();
            match receive(&connection.socket, &mut self.buffer) {
                Err(Errno::EAGAIN) => break,
                Ok((0, _)) | Err(_) => self.connections[number] = None,
                Ok((length, arrived)) => {
                    connection.received.extend(&self.buffer[..length]);
                    self.answer(number, arrived.context("a request has no kernel timestamp")?)?;
                }
            }
        }
        Ok(())
    }

    fn answer(&mut self, number: usize, arrived: SystemTime) -> Result<()> {
        let Some(connection) = &mut self.connections[number] else { return Ok(()) };
        if connection.session.is_some() {
            return self.converse(number, arrived);
        }
        let Some(Request { route, body, socket_key }) = take_request(&mut connection.received)?
        else {
            return Ok(());
        };
        if let Some(key) = socket_key {
            let (session, greeting) = Session::open(&route, &key);
            connection.send(&greeting);
            connection.session = Some(session);
            return Ok(());
        }
        if route != self.workload.protocol.route() {
            connection.send(&reply::unmeasured(&route));
            return Ok(());
        }
        let body: Value = serde_json::from_slice(&body).context("a request is not JSON")?;
        let reply = match body["stream_options"]["continuous_usage_stats"].as_bool() {
            Some(true) => &self.replies.with_running_usage,
            _ => &self.replies.plain,
        };
        self.begin(number, reply, arrived)
    }

    fn converse(&mut self, number: usize, arrived: SystemTime) -> Result<()> {
        while let Some(connection) = &mut self.connections[number]
            && let Some(session) = &mut connection.session
            && let Some(step) = session.step(&mut connection.received, arrived)?
        {
            match step {
                Step::Send(bytes) if bytes.is_empty() => {}
                Step::Send(bytes) => connection.send(&bytes),
                Step::Respond(pieces) => {
                    let speech_ended = pieces.last().map_or(arrived, |piece| piece.arrived);
                    self.log.pieces.extend(pieces);
                    self.begin(number, &self.replies.plain, speech_ended)?;
                    self.count_turns();
                }
                Step::End(bytes) => {
                    connection.send(&bytes);
                    self.connections[number] = None;
                }
            }
        }
        Ok(())
    }

    /// A session is a stream while its input comes in, too.
    fn count_turns(&mut self) {
        let sessions = self.connections.iter().flatten().flat_map(|it| &it.session);
        let turns = sessions.filter(|session| session.is_listening()).count() + self.schedule.len();
        self.log.most_streams = self.log.most_streams.max(turns);
    }

    fn begin(&mut self, number: usize, reply: &'a Reply, arrived: SystemTime) -> Result<()> {
        let Some(connection) = &mut self.connections[number] else { return Ok(()) };
        ensure!(connection.stream.is_none(), "a request came before the last reply had ended");
        connection.send(&reply.head);
        connection.stream = Some(Stream { reply, arrived, next_chunk: 0 });
        self.schedule.push(Reverse((arrived + self.workload.first_chunk, number)));
        self.log.most_streams = self.log.most_streams.max(self.schedule.len());
        Ok(())
    }

    fn write_due(&mut self) {
        for _ in 0..WRITES_BETWEEN_POLLS {
            let now = SystemTime::now();
            let next = self.schedule.peek().filter(|Reverse((due, _))| *due <= now);
            let Some(&Reverse((due, number))) = next else { return };
            self.schedule.pop();
            let Some(connection) = &mut self.connections[number] else { continue };
            let Some(Stream { reply, arrived, next_chunk }) = connection.stream.take() else {
                continue;
            };
            connection.send(&reply.chunks[next_chunk]);
            if next_chunk == reply.timed {
                self.log.requests.push(Times { arrived, due, written: now });
            }
            if next_chunk + 1 < reply.chunks.len() {
                connection.stream = Some(Stream { reply, arrived, next_chunk: next_chunk + 1 });
                self.schedule.push(Reverse((due + GAP, number)));
            }
        }
    }
}

/// A failed write needs no handling here: a closed connection also shows in the next read.
impl Connection<'_> {
    fn send(&mut self, bytes: &[u8]) {
        let written =
            if self.unsent.is_empty() { self.socket.write(bytes).unwrap_or(0) } else { 0 };
        self.unsent.extend(&bytes[written..]);
    }

    fn flush(&mut self) {
        while !self.unsent.is_empty() {
            let Ok(written) = self.socket.write(self.unsent.as_slices().0) else { return };
            self.unsent.drain(..written);
        }
    }
}

/// The number of bytes read, and when the last of them arrived.
pub fn receive(socket: &TcpStream, buffer: &mut [u8]) -> nix::Result<(usize, Option<SystemTime>)> {
    /// On the stack, so that the bare loop allocates nothing.
    #[repr(align(8))]
    struct Control([u8; 64]);
    let (mut slices, mut control) = ([IoSliceMut::new(buffer)], Control([0; 64]));
    let flags = MsgFlags::empty();
    let message =
        socket::recvmsg::<()>(socket.as_raw_fd(), &mut slices, Some(&mut control.0), flags)?;
    let arrived = message.cmsgs()?.find_map(|control| match control {
        ControlMessageOwned::ScmTimestampns(time) => Some(UNIX_EPOCH + Duration::from(time)),
        _ => None,
    });
    Ok((message.bytes, arrived))
}

struct Request {
    route: String,
    body: Vec<u8>,
    /// If it asks for a WebSocket.
    socket_key: Option<Vec<u8>>,
}

/// Nothing until the whole request is there.
fn take_request(received: &mut Vec<u8>) -> Result<Option<Request>> {
    let mut headers = [httparse::EMPTY_HEADER; 32];
    let mut request = httparse::Request::new(&mut headers);
    let httparse::Status::Complete(start) = request.parse(received)? else { return Ok(None) };
    let header =
        |name| Some(request.headers.iter().find(|h| h.name.eq_ignore_ascii_case(name))?.value);
    let length: usize = header("content-length").map_or(Ok("0"), str::from_utf8)?.parse()?;
    let Some(body) = received[start..].get(..length) else { return Ok(None) };
    let request = Request {
        route: request.path.unwrap_or_default().to_owned(),
        body: body.to_vec(),
        socket_key: header("sec-websocket-key").map(Vec::from),
    };
    received.drain(..start + length);
    Ok(Some(request))
}
