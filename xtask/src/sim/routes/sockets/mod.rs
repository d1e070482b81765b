//! The routes that are WebSockets: the upgrade, and which protocol then speaks.

mod answer;
mod conversation;
mod duplex;
mod response;
mod segments;
mod sentences;
mod settings;
mod socket;
mod speech_stream;
mod vad;

use std::sync::Arc;

use hyper::header::{CONNECTION, HeaderValue, SEC_WEBSOCKET_ACCEPT, SEC_WEBSOCKET_KEY, UPGRADE};
use hyper::http::request::Parts;
use hyper::upgrade::OnUpgrade;
use hyper::{StatusCode, Uri};
use serde_json::json;
use tungstenite::handshake::derive_accept_key;
use tungstenite::protocol::frame::coding::CloseCode;

use super::reply::{self, Answer, Refusal};
use crate::sim::engine::Engine;
use crate::sim::kind::Realtime;
use conversation::Conversation;
use socket::{Ended, Socket};

/// Agrees to the upgrade, and serves the socket in a task of its own.
pub fn accept(engine: &Arc<Engine>, head: &Parts) -> Answer {
    let upgrade = head.extensions.get::<OnUpgrade>().cloned();
    let (Some(upgrade), Some(key)) = (upgrade, head.headers.get(SEC_WEBSOCKET_KEY)) else {
        return Ok(reply::json(404, &json!({"detail": "Not Found"})));
    };
    let proof = derive_accept_key(key.as_bytes()).parse().map_err(Refusal::internal)?;
    let (engine, uri) = (engine.clone(), head.uri.clone());
    tokio::spawn(async move {
        let Ok(stream) = upgrade.await else { return };
        let mut socket = Socket::new(engine, stream, uri.to_string());
        let ended = serve(&mut socket, &uri).await;
        socket.end(ended).await;
    });
    let mut reply = reply::whole("text/plain", "");
    *reply.status_mut() = StatusCode::SWITCHING_PROTOCOLS;
    let headers = reply.headers_mut();
    headers.insert(CONNECTION, HeaderValue::from_static("Upgrade"));
    headers.insert(UPGRADE, HeaderValue::from_static("websocket"));
    headers.insert(SEC_WEBSOCKET_ACCEPT, proof);
    Ok(reply)
}

async fn serve(socket: &mut Socket, uri: &Uri) -> Ended {
    let wants_duplex = query(uri, "duplex").is_some_and(|it| ["1", "true", "on"].contains(&&*it));
    let model = query(uri, "model");
    let Err(ended) = match socket.engine.pipeline.realtime {
        _ if uri.path() != "/v1/realtime" => speech_stream::serve(socket).await,
        Realtime::Duplex => {
            let waits = query(uri, "autostart").is_some_and(|it| it == "0");
            duplex::serve(socket, model.filter(|_| !waits)).await
        }
        _ if wants_duplex => Err(refuse(socket, "unsupported", "VAD realtime is not enabled")),
        Realtime::Segments => segments::serve(socket).await,
        Realtime::Turns => match socket.engine.unknown_model(model.as_deref()) {
            Some(why) => Err(refuse(socket, "model_not_found", &why)),
            None => Conversation::greet(socket).serve(socket).await,
        },
    };
    ended
}

fn refuse(socket: &mut Socket, code: &str, why: &str) -> Ended {
    socket.send(json!({"type": "error", "code": code, "error": why}));
    Ended::Close(CloseCode::Policy)
}

fn query(uri: &Uri, name: &str) -> Option<String> {
    let url = reqwest::Url::parse(&format!("ws://sim{}", uri.path_and_query()?)).ok()?;
    url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}
