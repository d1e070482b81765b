//! One request that is a turn of a session: its input at its pace, and its answer.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};

use super::exchange::{Answered, Client, limited, ms_between};
use super::session::Session;
use crate::http::{WebSocket, within};
use crate::protocol::session::{Incoming, SILENCE_LIMIT_S, Script, Turn};
use crate::record::{Ending, Protocol, Response};

/// A request of a phase whose server was asked what it speaks.
pub struct Part {
    pub protocol: Protocol,
    pub script: Script,
}

struct Talk<'a> {
    client: &'a Client,
    keeps_audio: bool,
    /// With the moment that it began.
    turn: Option<(Turn<'a>, Instant)>,
    setup_ms: Option<f64>,
    doubt: Duration,
}

/// `held` is the session of this request's lane, if that has turns left. `part` is why the server
/// could not be asked, if it could not.
pub async fn send(
    client: &Client,
    held: &mut Option<Box<Session>>,
    part: &Result<Part, String>,
    keeps_audio: bool,
) -> Result<Answered> {
    let (sent, doubt) = (Instant::now(), Duration::ZERO);
    let mut talk = Talk { client, keeps_audio, turn: None, setup_ms: None, doubt };
    let (ending, cause) =
        limited(&client.cell, talk.run(held, part, sent)).await?.err().unwrap_or_default();
    let mut response =
        Response { ending, end_ms: ms_between(sent, Instant::now()), ..Response::default() };
    if let Some(((turn, began), session)) = talk.turn.zip(held.as_mut()) {
        let id = turn.response_id().filter(|_| session.protocol == Protocol::Duplex);
        response = turn.finish(ms_between(began, Instant::now()), response.ending);
        if let Some(told) = &mut response.session {
            (told.turn, told.setup_ms) = (session.turns, talk.setup_ms);
            told.untimed_ms += ms_between(sent, began);
        }
        Turn::acknowledgement(&response, id.as_deref())
            .into_iter()
            .for_each(|it| session.socket.queue(it));
    }
    response.cause = cause;
    client.recorder.iter().for_each(|recorder| recorder.save(&mut response.recording));
    let turns = client.cell.workload.session.turns();
    if let Some(spent) =
        held.take_if(|it| response.ending != Ending::Completed || it.turns >= turns)
    {
        spent.close().await;
    }
    Ok(Answered { sent, ended: Instant::now(), response, doubt: talk.doubt, unfinished: None })
}

impl<'a> Talk<'a> {
    async fn run(
        &mut self,
        held: &mut Option<Box<Session>>,
        part: &'a Result<Part, String>,
        sent: Instant,
    ) -> Result<()> {
        let Part { protocol, script } = part.as_ref().map_err(|reason| anyhow!("{reason}"))?;
        let (target, workload) = (&self.client.target, &self.client.cell.workload);
        let mut turn = Turn::new(*protocol, workload, script)?;
        let session = match held {
            Some(session) => {
                session.follow(&script.settings)?;
                session
            }
            None => {
                let opened = Session::open(target, workload, *protocol, &script.settings).await?;
                self.setup_ms = Some(ms_between(sent, Instant::now()));
                held.insert(Box::new(opened))
            }
        };
        session.turns += 1;
        if workload.barges_in() {
            self.play(turn, &mut session.socket, |turn| turn.audio_pieces() > 0).await?;
            turn =
                self.turn.take().context("there is no turn to interrupt")?.0.interrupt(script)?;
        }
        let recorder = self.client.recorder.as_ref().filter(|it| self.keeps_audio && it.admit());
        *turn.recording() = recorder.map(|_| Box::default());
        self.play(turn, &mut session.socket, |_| false).await
    }

    /// Until the turn is done, or `is_enough`. Each piece has its own deadline, so lateness never adds up.
    async fn play(
        &mut self,
        turn: Turn<'a>,
        socket: &mut WebSocket,
        is_enough: fn(&Turn) -> bool,
    ) -> Result<()> {
        if turn.is_paced() {
            self.client.stagger.wait().await;
        }
        let (turn, began) = self.turn.insert((turn, Instant::now()));
        let began = *began;
        while !turn.is_done() && !is_enough(turn) {
            let mut due = turn.take_due(ms_between(began, Instant::now()));
            due.messages.drain(..).for_each(|message| socket.queue(message));
            turn.sent(&due, ms_between(began, Instant::now()));
            let flush = async {
                socket.flush().await;
                Ok(())
            };
            within(Duration::from_secs_f64(SILENCE_LIMIT_S), flush)
                .await
                .context("the server stopped reading")?;

            let wake_ms = turn.wake_ms(ms_between(began, Instant::now()))?;
            let (was_waiting, mut since_first) = (turn.audio_pieces() == 0, 0);
            let hear = |message: Incoming, arrival: Instant| {
                turn.hear(ms_between(began, arrival), message)?;
                since_first += usize::from(was_waiting && turn.audio_pieces() > 0);
                // The kernel keeps one time for all the bytes that were waiting, that of the last.
                if since_first == 2 {
                    self.doubt = self.client.lag.behind_at(arrival);
                }
                Ok(())
            };
            let wake = began + Duration::from_secs_f64(wake_ms / 1000.0);
            tokio::time::timeout_at(wake.into(), socket.read(hear)).await.unwrap_or(Ok(()))?;
            self.client.recorder.iter().for_each(|recorder| recorder.save(turn.recording()));
        }
        Ok(())
    }
}
