//! A WebSocket session: finding out what its server speaks, opening it, and closing it properly.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use crate::config::{Backend, Workload};
use crate::http::{Target, WebSocket, within};
use crate::protocol::Body;
use crate::protocol::session::{self, CLOSE, DUPLEX_QUERY, Greeting, Incoming, Refused};
use crate::record::{Fingerprint, Protocol};

const OPENING_LIMIT: Duration = Duration::from_secs(120);
const CLOSING_LIMIT: Duration = Duration::from_secs(10);
/// For a duplex server that frees a slot only after it has said that its session is closed.
const SLOT_PATIENCE: Duration = Duration::from_secs(2);
/// For the slot of a session that was dropped, as by an earlier run that was cancelled.
const DROPPED_SLOT_PATIENCE: Duration = Duration::from_secs(35);
const SLOT_POLL: Duration = Duration::from_millis(100);

pub struct Session {
    pub socket: WebSocket,
    pub protocol: Protocol,
    /// How many it has begun.
    pub turns: u32,
    /// Of the settings in force.
    settings: Fingerprint,
}

/// A duplex server waits to be spoken to, and any other refuses to be asked for duplex, so no
/// time-out decides this. `settings` are a duplex session's.
pub async fn detect(target: &Target, workload: &Workload, settings: &Body) -> Result<Protocol> {
    if workload.backend == Backend::SpeechStream {
        return Ok(Protocol::SpeechStream);
    }
    let trial = async {
        let route = target.route(&workload.endpoint);
        let as_duplex = match Session::open_within(
            DROPPED_SLOT_PATIENCE,
            target,
            &route,
            Protocol::Duplex,
            settings,
        )
        .await
        {
            Ok(session) => {
                session.close().await;
                return Ok(Protocol::Duplex);
            }
            Err(error) if is_full(&error) => return Ok(Protocol::Duplex),
            Err(error) => error,
        };
        let mut socket = WebSocket::open(target, &route).await?;
        // A duplex server that refused for a reason of its own does not greet.
        let greeted = within(CLOSING_LIMIT, greeting(&mut socket)).await;
        socket.close().await;
        match greeted {
            Ok(Greeting::Created { describes_session: false }) => Ok(Protocol::Segments),
            Ok(_) => Ok(Protocol::Turns),
            Err(error)
                if refusal(&error)
                    .is_some_and(|it| it.code.as_deref() != Some("config_timeout")) =>
            {
                Err(error)
            }
            Err(_) => Err(as_duplex),
        }
    };
    within(OPENING_LIMIT, trial).await
}

impl Session {
    pub async fn open(
        target: &Target,
        workload: &Workload,
        protocol: Protocol,
        settings: &Body,
    ) -> Result<Self> {
        let route = target.route(&workload.endpoint);
        Self::open_within(SLOT_PATIENCE, target, &route, protocol, settings).await
    }

    /// The speech stream takes a new voice between turns, and each row of a dataset may have its own.
    pub fn follow(&mut self, settings: &Body) -> Result<()> {
        if self.protocol == Protocol::SpeechStream {
            let text = text_of(settings)?;
            let known = Fingerprint::of(text.as_bytes());
            if std::mem::replace(&mut self.settings, known) != self.settings {
                self.socket.queue(text);
            }
        }
        Ok(())
    }

    /// Waits so long for a free slot.
    async fn open_within(
        patience: Duration,
        target: &Target,
        route: &str,
        protocol: Protocol,
        settings: &Body,
    ) -> Result<Self> {
        let since = Instant::now();
        loop {
            match within(OPENING_LIMIT, Self::try_open(target, route, protocol, settings)).await {
                Err(error) if is_full(&error) && since.elapsed() < patience => {
                    tokio::time::sleep(SLOT_POLL).await
                }
                opened => return opened,
            }
        }
    }

    async fn try_open(
        target: &Target,
        route: &str,
        protocol: Protocol,
        settings: &Body,
    ) -> Result<Self> {
        let query = if protocol == Protocol::Duplex { DUPLEX_QUERY } else { "" };
        let mut socket = WebSocket::open(target, &format!("{route}{query}")).await?;
        if matches!(protocol, Protocol::Segments | Protocol::Turns) {
            greeting(&mut socket).await?;
        }
        let text = text_of(settings)?;
        let settings = Fingerprint::of(text.as_bytes());
        socket.queue(text);
        socket.flush().await;
        if matches!(protocol, Protocol::Turns | Protocol::Duplex) {
            greeting(&mut socket).await?;
        }
        Ok(Self { socket, protocol, turns: 0, settings })
    }

    /// A duplex session that is only dropped keeps its slot for half a minute. One that cannot be
    /// closed shows in the next, which is refused.
    pub async fn close(mut self) {
        let goodbye = async {
            if matches!(self.protocol, Protocol::Duplex | Protocol::SpeechStream) {
                self.socket.queue(CLOSE.to_owned());
                self.socket.flush().await;
            }
            let mut is_open = self.protocol == Protocol::Duplex;
            while is_open {
                let hear = |message: Incoming, _| {
                    is_open &= !session::is_closed(message);
                    Ok(())
                };
                self.socket.read(hear).await?;
            }
            self.socket.close().await;
            Ok(())
        };
        let _ = within(CLOSING_LIMIT, goodbye).await;
    }
}

async fn greeting(socket: &mut WebSocket) -> Result<Greeting> {
    let mut heard = None;
    loop {
        socket.read(|message, _| session::greeting(message).map(|it| heard = heard.or(it))).await?;
        socket.flush().await;
        if let Some(greeting) = heard {
            return Ok(greeting);
        }
    }
}

fn text_of(settings: &Body) -> Result<String> {
    settings.text().context("cannot read the session's settings")
}

fn refusal(error: &anyhow::Error) -> Option<&Refused> {
    error.downcast_ref()
}

fn is_full(error: &anyhow::Error) -> bool {
    refusal(error).is_some_and(|it| it.code.as_deref() == Some("resource_exhausted"))
}
