//! Keeping one comment per report on a pull request.

use hyper::{Method, StatusCode};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::commit::Commit;
use super::fault::{Fault, quote};
use super::github::Github;
use super::marker::{Stamp, marker};
use super::target::Target;
use super::{BODY_LIMIT, Post, variable};

const LOGIN_VARIABLE: &str = "PERF_GATE_BOT_LOGIN";

pub enum Outcome {
    Created,
    Updated,
    /// A newer run, of `head`, has already posted.
    Superseded {
        head: Option<Commit>,
    },
}

pub fn write(
    github: &Github,
    post: &Post,
    target: &Target,
    pr: u64,
    warnings: &mut Vec<String>,
) -> Result<Outcome, Fault> {
    let size = post.body.len();
    if size > BODY_LIMIT {
        warnings.push(format!("the report takes {size} bytes and was cut to {BODY_LIMIT}"));
    }
    let mut writer = Writer {
        github,
        repo: &target.repo,
        pr,
        login: our_login(github)?,
        marker: marker(&post.key),
        stamp: Stamp { started: post.started.min(Timestamp::now()), head: target.head.clone() },
        report: &post.body,
        unanswered: None,
        warnings,
    };
    // Each attempt looks again, since the last may have got through, or a newer run may have.
    github.persist(|| writer.attempt())
}

/// Installation tokens may not ask who they are. Taking any bot for ourselves would be wrong, since
/// some repeat what people write to them.
fn our_login(github: &Github) -> Result<String, Fault> {
    let user = github.persist(|| github.get_if_offered("/user"))?;
    let login = user["login"].as_str().map(str::to_owned).or_else(|| variable(LOGIN_VARIABLE));
    Ok(login.unwrap_or_else(|| "github-actions[bot]".to_owned()))
}

struct Writer<'a> {
    github: &'a Github,
    repo: &'a str,
    pr: u64,
    login: String,
    marker: String,
    stamp: Stamp,
    report: &'a str,
    /// A comment that we sent without learning whether it was stored.
    unanswered: Option<Unanswered>,
    warnings: &'a mut Vec<String>,
}

struct Unanswered {
    body: String,
    /// The highest id before it was sent.
    after: u64,
}

struct Comment {
    id: u64,
    author: Option<String>,
    body: String,
}

impl Comment {
    fn of(json: &Value) -> Option<Self> {
        let author = json["user"]["login"].as_str().map(str::to_owned);
        Some(Self { id: json["id"].as_u64()?, author, body: json["body"].as_str()?.to_owned() })
    }

    fn is_by(&self, login: &str) -> bool {
        self.author.as_ref().is_some_and(|author| author.eq_ignore_ascii_case(login))
    }
}

impl Writer<'_> {
    fn attempt(&mut self) -> Result<Outcome, Fault> {
        let listed = self.github.list(&self.comments_route())?;
        let mut marked: Vec<_> = listed.iter().filter_map(Comment::of).collect();
        marked.retain(|comment| comment.body.starts_with(&self.marker));
        if let Some(sent) = &self.unanswered
            && let Some(stored) =
                marked.iter().find(|c| c.id > sent.after && c.body.trim() == sent.body.trim())
        {
            self.check_author(stored);
            return Ok(Outcome::Created);
        }
        let after = marked.iter().map(|comment| comment.id).max().unwrap_or(0);
        marked.retain(|comment| comment.is_by(&self.login));

        let pr_head = self.pr_head()?;
        let mut stamps = marked.iter().filter_map(|comment| Stamp::of_comment(&comment.body));
        let now = Timestamp::now();
        if let Some(newer) = stamps.find(|stamp| stamp.supersedes(&self.stamp, &pr_head, now)) {
            return Ok(Outcome::Superseded { head: newer.head });
        }
        let body = compose(&self.marker, &self.stamp, &pr_head, self.report);
        for (index, comment) in marked.iter().enumerate() {
            if self.update(comment, &body)? {
                self.delete(&marked[index + 1..]);
                return Ok(Outcome::Updated);
            }
        }
        self.create(body, after)
    }

    fn pr_head(&self) -> Result<Option<Commit>, Fault> {
        let pull =
            self.github.get_if_offered(&format!("/repos/{}/pulls/{}", self.repo, self.pr))?;
        Ok(pull["head"]["sha"].as_str().and_then(|sha| Commit::parse(sha).ok()))
    }

    /// False if the comment was deleted after we listed it.
    fn update(&self, comment: &Comment, body: &str) -> Result<bool, Fault> {
        let route = self.comment_route(comment);
        match self.github.send(Method::PATCH, &route, Some(&json!({ "body": body }))) {
            Err(fault) if fault.status() == Some(StatusCode::NOT_FOUND) => Ok(false),
            reply => reply.map(|_| true),
        }
    }

    fn create(&mut self, body: String, after: u64) -> Result<Outcome, Fault> {
        let content = json!({ "body": body });
        self.unanswered = Some(Unanswered { body, after });
        let reply = self.github.send(Method::POST, &self.comments_route(), Some(&content))?;
        if let Some(created) = Comment::of(&reply.json) {
            self.check_author(&created);
        }
        Ok(Outcome::Created)
    }

    /// Two jobs that both found no comment both made one, and the spare would stay out of date.
    fn delete(&mut self, spares: &[Comment]) {
        for spare in spares {
            if let Err(fault) = self.github.send(Method::DELETE, &self.comment_route(spare), None) {
                self.warnings.push(format!("cannot delete a second copy of the comment: {fault}"));
                return;
            }
        }
    }

    fn check_author(&mut self, created: &Comment) {
        if let Some(author) = created.author.as_deref().filter(|_| !created.is_by(&self.login)) {
            let author = quote(author);
            self.warnings.push(format!(
                "this token comments as {author}; set {LOGIN_VARIABLE}={author}, or each run will \
                 add another comment"
            ));
        }
    }

    fn comments_route(&self) -> String {
        format!("/repos/{}/issues/{}/comments", self.repo, self.pr)
    }

    fn comment_route(&self, comment: &Comment) -> String {
        format!("/repos/{}/issues/comments/{}", self.repo, comment.id)
    }
}

fn compose(marker: &str, stamp: &Stamp, pr_head: &Option<Commit>, report: &str) -> String {
    let mut body = format!("{marker}\n{}\n\n", stamp.line());
    if let (Some(measured), Some(present)) = (&stamp.head, pr_head)
        && !Commit::same(&stamp.head, pr_head)
    {
        let (measured, present) = (measured.short(), present.short());
        body += &format!("> [!NOTE]\n> Measured at {measured}. The head is now {present}.\n\n");
    }
    if report.len() <= BODY_LIMIT {
        return body + report;
    }
    // Said first, since the cut may fall inside a fold or a code block.
    body += "> [!NOTE]\n> Cut to fit a comment. The whole report is in the run folder.\n\n";
    let kept = &report[..report.floor_char_boundary(BODY_LIMIT)];
    body + kept.rsplit_once('\n').map_or(kept, |(lines, _)| lines)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_comment_fits_and_ends_on_a_whole_row() {
        let row = "| größer 🐌 |\n";
        let post = Post {
            key: crate::publish::key(&"s".repeat(9000), &"h".repeat(9000)) + "/partial",
            body: format!("Regressed\n{}", row.repeat(9000)),
            statuses: Vec::new(),
            started: Timestamp::MAX,
            head: None,
        };
        let stamp = Stamp { started: post.started, head: Commit::parse(&"a".repeat(64)).ok() };
        let compose =
            |report| compose(&marker(&post.key), &stamp, &Commit::parse("bbbb").ok(), report);

        let cut = compose(&post.body);
        assert!((BODY_LIMIT..65_536).contains(&cut.len()), "{}", cut.len());
        assert!(cut.contains("Cut to fit") && cut.contains("\nRegressed\n"));
        assert!(cut.ends_with(row.trim_end()));

        let one_line = "€".repeat(30_000);
        assert!(compose(&one_line).len() < 65_536);
        let full = "x".repeat(BODY_LIMIT);
        assert!(compose(&full).ends_with(&full) && !compose(&full).contains("Cut to fit"));
    }
}
