//! The mock's side of one WebSocket, which speaks `/v1/realtime` as vLLM-Omni 0.32 does.

use std::io::Cursor;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::{Value, json};
use tungstenite::handshake::derive_accept_key;
use tungstenite::protocol::frame::FrameHeader;
use tungstenite::protocol::frame::coding::{Control, Data, OpCode};

/// The client's built-in input is 3 s of speech.
pub const PIECES: usize = 15;
const PIECE: Duration = Duration::from_millis(200);
const TEXT: OpCode = OpCode::Data(Data::Text);
const CLOSE: OpCode = OpCode::Control(Control::Close);
const POLICY_VIOLATION: u16 = 1008;

#[derive(Default)]
pub struct Session {
    /// When the text that opens a turn arrived.
    began: Option<SystemTime>,
    pieces: Vec<Piece>,
    is_refused: bool,
}

/// Of input.
pub struct Piece {
    pub due: SystemTime,
    pub arrived: SystemTime,
}

pub enum Step {
    Send(Vec<u8>),
    /// The turn is whole, with these pieces.
    Respond(Vec<Piece>),
    /// Send this, and hang up.
    End(Vec<u8>),
}

impl Session {
    /// The answer to a handshake. A server in turn mode accepts duplex, only to refuse it.
    pub fn open(route: &str, key: &[u8]) -> (Self, Vec<u8>) {
        let is_refused = route.split(['?', '&']).any(|pair| pair == "duplex=1");
        let head = format!(
            "HTTP/1.1 101 Switching Protocols\r\nupgrade: websocket\r\nconnection: Upgrade\r\n\
             sec-websocket-accept: {}\r\n\r\n",
            derive_accept_key(key)
        );
        let greeting = if is_refused {
            let why = "VAD realtime is not enabled";
            let error = event(&json!({"type": "error", "code": "unsupported", "error": why}));
            [error, frame(CLOSE, &POLICY_VIOLATION.to_be_bytes())].concat()
        } else {
            settings("session.created")
        };
        (Self { is_refused, ..Self::default() }, [head.into_bytes(), greeting].concat())
    }

    pub fn is_listening(&self) -> bool {
        self.began.is_some()
    }

    /// Takes one message, if a whole one is there.
    pub fn step(&mut self, received: &mut Vec<u8>, arrived: SystemTime) -> Result<Option<Step>> {
        Ok(Some(match take_frame(received)? {
            None => return Ok(None),
            Some((CLOSE, _)) if self.is_refused => Step::End(Vec::new()),
            Some((CLOSE, code)) => Step::End(frame(CLOSE, &code)),
            Some(_) if self.is_refused => Step::Send(Vec::new()),
            Some((TEXT, text)) => self.obey(&text, arrived)?,
            Some((other, _)) => bail!("the mock takes no frame of type {other}"),
        }))
    }

    fn obey(&mut self, text: &[u8], arrived: SystemTime) -> Result<Step> {
        #[derive(Deserialize)]
        struct Message<'a> {
            r#type: &'a str,
        }
        let message: Message = serde_json::from_slice(text).context("a message is not JSON")?;
        Ok(Step::Send(match message.r#type {
            "session.update" => settings("session.updated"),
            "conversation.item.create" => {
                self.began = Some(arrived);
                item_events()
            }
            "input_audio_buffer.append" => {
                let began = self.began.context("audio came before the text of its turn")?;
                let due = began + PIECE * (self.pieces.len() as u32 + 1);
                self.pieces.push(Piece { due, arrived });
                Vec::new()
            }
            "input_audio_buffer.commit" => {
                let committed =
                    json!({"type": "input_audio_buffer.committed", "item_id": "item_0"});
                [event(&committed), item_events()].concat()
            }
            "response.create" => {
                let pieces = std::mem::take(self).pieces;
                ensure!(pieces.len() == PIECES, "a turn has {} pieces, not {PIECES}", pieces.len());
                return Ok(Step::Respond(pieces));
            }
            other => bail!("the mock takes no message of type {other}"),
        }))
    }
}

pub fn event(event: &Value) -> Vec<u8> {
    frame(TEXT, event.to_string().as_bytes())
}

fn settings(kind: &str) -> Vec<u8> {
    event(&json!({"type": kind, "session": {"type": "realtime", "id": "sess_0"}}))
}

fn item_events() -> Vec<u8> {
    let item = json!({"id": "item_0", "type": "message", "role": "user"});
    let kinds = ["conversation.item.added", "conversation.item.done"];
    kinds.map(|kind| event(&json!({"type": kind, "item": item}))).concat()
}

fn frame(opcode: OpCode, payload: &[u8]) -> Vec<u8> {
    let (header, mut bytes) = (FrameHeader { opcode, ..FrameHeader::default() }, Vec::new());
    header.format(payload.len() as u64, &mut bytes).expect("a vector takes any write");
    bytes.extend(payload);
    bytes
}

fn take_frame(received: &mut Vec<u8>) -> Result<Option<(OpCode, Vec<u8>)>> {
    let mut cursor = Cursor::new(&received[..]);
    let Some((header, length)) = FrameHeader::parse(&mut cursor)? else { return Ok(None) };
    let start = cursor.position() as usize;
    let Some(masked) = received[start..].get(..length as usize) else { return Ok(None) };
    let mask = header.mask.context("a frame from the client has no mask")?;
    let payload = Vec::from_iter(masked.iter().enumerate().map(|(at, byte)| byte ^ mask[at % 4]));
    received.drain(..start + payload.len());
    Ok(Some((header.opcode, payload)))
}
