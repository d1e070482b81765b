//! How a duplex session opens and closes. There are only so many at once.

use std::time::Duration;

use serde_json::{Value, json};
use tungstenite::protocol::frame::coding::CloseCode;

use super::conversation::Conversation;
use super::response::error;
use super::settings::Settings;
use super::socket::{Ended, Served, Socket};

const OPENING_PATIENCE: Duration = Duration::from_secs(10);
/// The real server keeps a dropped session for this long, in case its client comes back.
const GRACE: Duration = Duration::from_secs(30);

/// With a `model` from the query, the session opens without waiting for the client.
pub async fn serve(socket: &mut Socket, model: Option<String>) -> Served {
    let first = match model {
        Some(model) => Some(json!({"type": "session.update", "session": {"model": model}})),
        None => socket.message(OPENING_PATIENCE).await?,
    };
    let first = first.ok_or_else(|| refuse(socket, "config_timeout", "no message came in time"))?;
    let settings = opening_settings(socket, &first)?;
    let Ok(slot) = socket.engine.sessions.clone().try_acquire_owned() else {
        let why = format!("all {} sessions are taken", socket.engine.pipeline.max_sessions);
        return Err(refuse(socket, "resource_exhausted", &why));
    };
    let mut conversation = Conversation::open(settings, socket);
    conversation.handle(socket, &first);
    let served = conversation.serve(socket).await;
    if conversation.has_closed {
        socket.send(json!({"type": "session.closed", "reason": "client_close"}));
    } else {
        tokio::spawn(async move {
            tokio::time::sleep(GRACE).await;
            drop(slot);
        });
    }
    served
}

/// Any other first message opens a session with the defaults.
fn opening_settings(socket: &mut Socket, first: &Value) -> Result<Settings, Ended> {
    let mut settings = Settings::new(true, socket.engine.model());
    if first["type"] == "session.update" {
        settings.update(&first["session"]).map_err(|(code, why)| refuse(socket, code, &why))?;
    }
    Ok(settings)
}

fn refuse(socket: &mut Socket, code: &str, why: &str) -> Ended {
    error(socket, code, why);
    Ended::Close(CloseCode::Normal)
}
