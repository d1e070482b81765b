//! Open connections waiting for a request. It sets no cap: a request that finds none opens its own.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use tokio::task::JoinSet;

use crate::http::{Connection, Target};

/// Below the 5 s after which uvicorn and llama-server close an idle connection.
const LONGEST_IDLE: Duration = Duration::from_secs(4);
/// Long enough for one repeat of a handshake that a full backlog dropped.
const OPENING_LIMIT: Duration = Duration::from_millis(1500);

#[derive(Default)]
pub struct Pool {
    /// The most recently used is last.
    idle: RefCell<Vec<(Instant, Connection)>>,
    is_closed: Cell<bool>,
}

impl Pool {
    /// Opens up to `count` connections. What goes wrong here goes wrong again for a request, which
    /// then reports it.
    pub async fn fill(&self, target: &Target, count: usize) {
        let (mut opening, count) = (JoinSet::new(), if self.is_open() { count } else { 0 });
        for target in std::iter::repeat_n(target.clone(), count) {
            opening.spawn_local(async move { Connection::open(&target).await });
        }
        let collect = async {
            while let Some(opened) = opening.join_next().await {
                opened.into_iter().flatten().for_each(|connection| self.put(connection));
            }
        };
        let _ = tokio::time::timeout(OPENING_LIMIT, collect).await;
    }

    pub fn take(&self) -> Option<Connection> {
        loop {
            let (since, mut connection) = self.idle.borrow_mut().pop()?;
            if since.elapsed() < LONGEST_IDLE && connection.is_idle() {
                return Some(connection);
            }
        }
    }

    pub fn put(&self, connection: Connection) {
        if self.is_open() {
            self.idle.borrow_mut().push((Instant::now(), connection));
        }
    }

    pub fn is_open(&self) -> bool {
        !self.is_closed.get()
    }

    /// For a server that closes connections without saying so: each request now opens its own.
    pub fn close(&self) {
        self.is_closed.set(true);
        self.idle.borrow_mut().clear();
    }
}
