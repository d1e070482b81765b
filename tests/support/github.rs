//! A stateful stand-in for GitHub's REST API, with its limits, scripted faults and a request log.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use serde_json::{Value, json};

pub const REPO: &str = "acme/omni";
pub const TOKEN: &str = "ghs_notARealToken0123";
pub const ACTIONS_BOT: &str = "github-actions[bot]";

pub struct Github {
    address: SocketAddr,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub struct State {
    pub comments: Vec<Comment>,
    /// As they were sent, with `sha` added.
    pub statuses: Vec<Value>,
    pub pulls: Vec<Value>,
    pub requests: Vec<Request>,
    /// Who the token is. As on GitHub, a `[bot]` is refused `/user`.
    pub login: String,
    pub base_path: String,
    /// Where `Link` headers point.
    pub link_origin: String,
    pub read_only: bool,
    /// Offers only the comment and status routes.
    pub minimal: bool,
    faults: Vec<(String, Fault)>,
    last_id: u64,
    closed: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Comment {
    pub id: u64,
    pub pr: u64,
    /// None for a deleted account.
    pub author: Option<String>,
    pub body: String,
}

#[derive(Clone, Debug)]
pub struct Request {
    /// The method and target, as in `GET /user`.
    pub line: String,
    pub arrived: Instant,
    authorization: String,
    body: Value,
}

#[derive(Clone)]
pub enum Fault {
    /// Answers this and does nothing.
    Answer(Answer),
    /// Does the work, then answers 502.
    BadGateway,
    /// Does the work, then stays silent until the client leaves.
    Silence,
    /// Changes the state, then serves the request.
    Before(fn(&mut State)),
}

#[derive(Clone)]
pub struct Answer {
    status: u16,
    headers: String,
    body: Value,
}

impl Answer {
    pub fn new(status: u16, body: Value) -> Self {
        Self { status, headers: String::new(), body }
    }

    pub fn error(status: u16, message: &str) -> Self {
        Self::new(status, json!({ "message": message }))
    }

    pub fn header(mut self, name: &str, value: impl std::fmt::Display) -> Self {
        self.headers += &format!("{name}: {value}\r\n");
        self
    }
}

impl Github {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let link_origin = format!("http://{address}");
        let state = State { login: ACTIONS_BOT.to_owned(), link_origin, ..State::default() };
        let state = Arc::new(Mutex::new(state));
        let shared = state.clone();
        std::thread::spawn(move || {
            let is_open = |_: &TcpStream| shared.lock().is_ok_and(|state| !state.closed);
            for stream in listener.incoming().flatten().take_while(is_open) {
                let state = shared.clone();
                std::thread::spawn(move || serve(stream, &state));
            }
        });
        Self { address, state }
    }

    pub fn url(&self) -> String {
        format!("http://{}{}", self.address, self.state().base_path)
    }

    /// Gives `command` this server's address and its token.
    pub fn serve<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.env("GITHUB_API_URL", self.url()).env("GITHUB_TOKEN", TOKEN)
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// Opens a pull request from `owner`'s copy of the repository, or moves its head.
    pub fn push(&self, pr: u64, owner: &str, branch: &str, sha: &str) {
        let repo = json!({ "full_name": format!("{owner}/omni") });
        let label = format!("{owner}:{branch}");
        let head = json!({ "sha": sha, "ref": branch, "label": label, "repo": repo });
        let pulls = &mut self.state().pulls;
        pulls.retain(|pull| pull["number"] != pr);
        pulls.push(json!({ "number": pr, "state": "open", "head": head }));
    }

    /// Applies `fault` once, to the next request whose line starts with `start`.
    pub fn fail(&self, start: &str, fault: Fault) {
        self.state().faults.push((start.to_owned(), fault));
    }

    pub fn comments(&self) -> Vec<Comment> {
        self.state().comments.clone()
    }

    pub fn statuses(&self) -> Vec<Value> {
        self.state().statuses.clone()
    }

    /// The requests whose line starts with `start`.
    pub fn requests(&self, start: &str) -> Vec<Request> {
        self.state().requests.iter().filter(|r| r.line.starts_with(start)).cloned().collect()
    }
}

impl Drop for Github {
    fn drop(&mut self) {
        if let Ok(mut state) = self.state.lock() {
            state.closed = true;
        }
        // Wakes the listener, so that it sees the flag.
        let _ = TcpStream::connect(self.address);
    }
}

fn serve(mut stream: TcpStream, state: &Mutex<State>) {
    let Some(request) = read_request(&mut stream) else { return };
    let answer = state.lock().unwrap().receive(request);
    let Some(Answer { status, headers, body }) = answer else {
        let _ = stream.read(&mut [0]);
        return;
    };
    let body = if body.is_null() { String::new() } else { body.to_string() };
    let length = body.len();
    let head = format!("content-type: application/json\r\ncontent-length: {length}\r\n{headers}");
    let _ = write!(stream, "HTTP/1.1 {status} \r\n{head}connection: close\r\n\r\n{body}");
}

/// Takes no chunked bodies, as many small servers do not.
fn read_request(stream: &mut TcpStream) -> Option<Request> {
    let (mut bytes, mut buffer) = (Vec::new(), [0; 16384]);
    loop {
        let count = stream.read(&mut buffer).ok().filter(|&count| count > 0)?;
        bytes.extend(&buffer[..count]);
        let mut headers = [httparse::EMPTY_HEADER; 32];
        let mut head = httparse::Request::new(&mut headers);
        let httparse::Status::Complete(start) = head.parse(&bytes).ok()? else { continue };
        let header = |name: &str| {
            let header = head.headers.iter().find(|h| h.name.eq_ignore_ascii_case(name));
            header.map(|h| String::from_utf8_lossy(h.value).into_owned()).unwrap_or_default()
        };
        let length = header("content-length").parse().unwrap_or(0);
        if let Some(body) = bytes.get(start..start + length) {
            return Some(Request {
                line: format!("{} {}", head.method?, head.path?),
                arrived: Instant::now(),
                authorization: header("authorization"),
                body: serde_json::from_slice(body).unwrap_or_default(),
            });
        }
    }
}

impl State {
    pub fn add_comment(&mut self, pr: u64, author: Option<&str>, body: &str) -> Comment {
        self.last_id += 1;
        // Real ids no longer fit 32 bits.
        let id = 5_000_000_000 + self.last_id;
        let comment = Comment { id, pr, author: author.map(str::to_owned), body: body.to_owned() };
        self.comments.push(comment.clone());
        comment
    }

    fn receive(&mut self, request: Request) -> Option<Answer> {
        self.requests.push(request.clone());
        let scripted = self.faults.iter().position(|(start, _)| request.line.starts_with(start));
        let fault = scripted.map(|index| self.faults.remove(index).1);
        match &fault {
            Some(Fault::Answer(answer)) => return Some(answer.clone()),
            Some(Fault::Before(change)) => change(self),
            _ => {}
        }
        let answer = self.route(&request).unwrap_or_else(|| Answer::error(404, "Not Found"));
        match fault {
            Some(Fault::BadGateway) => Some(Answer::new(502, Value::Null)),
            Some(Fault::Silence) => None,
            _ => Some(answer),
        }
    }

    fn route(&mut self, request: &Request) -> Option<Answer> {
        let (method, target) = request.line.split_once(' ')?;
        let url = reqwest::Url::parse(&format!("http://fake{target}")).ok()?;
        let query = |name: &str| Some(url.query_pairs().find(|pair| pair.0 == name)?.1.to_string());
        let path = url.path().strip_prefix(&self.base_path)?;
        let forbidden = Answer::error(403, "Resource not accessible by integration");
        if request.authorization != format!("Bearer {TOKEN}") {
            return Some(Answer::error(401, "Bad credentials"));
        } else if self.read_only && method != "GET" {
            return Some(forbidden);
        } else if path == "/user" && !self.minimal {
            let user = Answer::new(200, json!({ "login": self.login }));
            return Some(if self.login.ends_with("[bot]") { forbidden } else { user });
        }
        let route: Vec<_> = path.strip_prefix(&format!("/repos/{REPO}/"))?.split('/').collect();
        let pulls = |wanted: &dyn Fn(&Value) -> bool| {
            Answer::new(200, self.pulls.iter().filter(|pull| wanted(pull)).cloned().collect())
        };
        Some(match (method, &route[..]) {
            ("GET", ["issues", pr, "comments"]) => {
                let number = |name, default| query(name).map_or(Some(default), |n| n.parse().ok());
                self.page(pr.parse().ok()?, number("page", 1)?, number("per_page", 30)?.min(100))
            }
            ("POST", ["issues", pr, "comments"]) => match comment_body(&request.body) {
                Ok(body) => {
                    let login = self.login.clone();
                    Answer::new(201, self.add_comment(pr.parse().ok()?, Some(&login), body).json())
                }
                Err(answer) => answer,
            },
            // Like GitHub, this lets a token with write access change anyone's comment.
            ("PATCH", ["issues", "comments", id]) => {
                let comment = self.comments.iter_mut().find(|c| c.id.to_string() == *id)?;
                match comment_body(&request.body) {
                    Ok(body) => comment.body = body.to_owned(),
                    Err(answer) => return Some(answer),
                }
                Answer::new(200, comment.json())
            }
            ("DELETE", ["issues", "comments", id]) => {
                self.comments.remove(self.comments.iter().position(|c| c.id.to_string() == *id)?);
                Answer::new(204, Value::Null)
            }
            ("POST", ["statuses", sha]) => self.add_status(sha, request.body.clone()),
            _ if self.minimal => return None,
            ("GET", ["pulls", number]) => {
                let number: u64 = number.parse().ok()?;
                Answer::new(200, self.pulls.iter().find(|pull| pull["number"] == number)?.clone())
            }
            ("GET", ["pulls"]) => {
                pulls(&|pull| query("head").is_none_or(|head| pull["head"]["label"] == head))
            }
            ("GET", ["commits", sha, "statuses"]) => {
                let own = self.statuses.iter().rev().filter(|status| status["sha"] == *sha);
                Answer::new(200, own.cloned().collect())
            }
            // A fork's commits are not found this way.
            ("GET", ["commits", sha, "pulls"]) => pulls(&|pull| {
                pull["head"]["sha"] == *sha && pull["head"]["repo"]["full_name"] == REPO
            }),
            _ => return None,
        })
    }

    fn page(&self, pr: u64, page: usize, size: usize) -> Answer {
        let mut rest = self.comments.iter().filter(|c| c.pr == pr).skip((page - 1) * size);
        let answer = Answer::new(200, rest.by_ref().take(size).map(Comment::json).collect());
        let link = |page: usize, relation: &str| {
            let route = format!("{}/repositories/42/issues/{pr}/comments", self.base_path);
            format!("<{}{route}?per_page={size}&page={page}>; rel=\"{relation}\"", self.link_origin)
        };
        let previous = (page > 1).then(|| link(page - 1, "prev"));
        let next = rest.next().map(|_| link(page + 1, "next"));
        let links: Vec<_> = previous.into_iter().chain(next).collect();
        if links.is_empty() { answer } else { answer.header("link", links.join(", ")) }
    }

    fn add_status(&mut self, sha: &str, mut status: Value) -> Answer {
        let description = status["description"].as_str().unwrap_or_default();
        if !["error", "failure", "pending", "success"].iter().any(|state| status["state"] == *state)
        {
            return invalid("state is not included in the list");
        } else if description.chars().count() > 140 {
            return invalid("description is too long (maximum is 140 characters)");
        } else if description.chars().any(|c| c.len_utf8() == 4) {
            return invalid("description doesn't accept 4-byte Unicode");
        }
        status["sha"] = json!(sha);
        self.statuses.push(status.clone());
        Answer::new(201, status)
    }
}

impl Comment {
    fn json(&self) -> Value {
        let user = self.author.as_ref().map(|login| {
            json!({ "login": login, "type": if login.ends_with("[bot]") { "Bot" } else { "User" } })
        });
        json!({ "id": self.id, "user": user, "body": self.body })
    }
}

fn comment_body(request: &Value) -> Result<&str, Answer> {
    match request["body"].as_str() {
        None | Some("") => Err(invalid("Body cannot be blank")),
        Some(body) if body.len() > 65_536 => {
            Err(invalid("Body is too long (maximum is 65536 characters)"))
        }
        Some(body) => Ok(body),
    }
}

fn invalid(reason: &str) -> Answer {
    Answer::new(422, json!({ "message": "Validation Failed", "errors": [{ "message": reason }] }))
}
