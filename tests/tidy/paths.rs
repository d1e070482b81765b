//! The paths that a Rust file names. It is read as tokens, so that comments and strings count for
//! nothing and the arguments of macros count in full.

use proc_macro2::{Delimiter, Spacing, TokenStream, TokenTree};

pub struct Mention {
    /// The module that it stands in, from the crate's root.
    pub module: Vec<String>,
    /// With groups expanded, and `super` and `self` turned into `crate::…`. A macro ends in `!`.
    pub path: String,
}

/// `file` is relative to `src/`.
pub fn mentions(file: &str, text: &str) -> Vec<Mention> {
    let parts = file.trim_end_matches(".rs").split('/');
    let module: Vec<String> = parts.filter(|part| *part != "mod").map(str::to_owned).collect();
    let mut found = Vec::new();
    scan(text.parse().unwrap(), &module, &[], &mut found);
    found
}

/// `prefix` is what precedes the braces of a grouped import.
fn scan(stream: TokenStream, module: &[String], prefix: &[String], found: &mut Vec<Mention>) {
    let tokens = Vec::from_iter(stream);
    let (mut rest, mut path) = (&tokens[..], prefix.to_vec());
    while !rest.is_empty() {
        use TokenTree::{Group, Ident, Punct};
        let (taken, last) = match rest {
            [Ident(keyword), Ident(name), Group(body), ..] if keyword == "mod" => {
                scan(body.stream(), &[module, &[name.to_string()]].concat(), &[], found);
                (3, None)
            }
            [Ident(name), Punct(colon), Punct(_), ..]
                if colon.as_char() == ':' && colon.spacing() == Spacing::Joint =>
            {
                path.push(name.to_string());
                rest = &rest[3..];
                continue;
            }
            [Ident(name), Punct(bang), Group(_), ..] if bang.as_char() == '!' => {
                (2, Some(format!("{name}!")))
            }
            [Ident(keyword), Ident(_), ..] if keyword == "as" && !prefix.is_empty() => (2, None),
            [Group(group), ..] => {
                let is_import = group.delimiter() == Delimiter::Brace;
                scan(group.stream(), module, if is_import { &path } else { &[] }, found);
                (1, None)
            }
            [Punct(comma), ..] if comma.as_char() == ',' => (1, None),
            [token, ..] => (1, (!path.is_empty()).then(|| token.to_string())),
            [] => unreachable!(),
        };
        if let Some(last) = last {
            path.push(last);
            found.push(Mention { module: module.to_vec(), path: absolute(module, &path) });
        }
        (rest, path) = (&rest[taken..], prefix.to_vec());
    }
}

fn absolute(module: &[String], path: &[String]) -> String {
    let is_relative = path[0] == "super" || path[0] == "self";
    let mut whole = if is_relative { vec!["crate"] } else { Vec::new() };
    whole.extend(module.iter().map(String::as_str).filter(|_| is_relative));
    for part in path.iter().filter(|part| *part != "self") {
        if part == "super" {
            whole.pop();
        } else {
            whole.push(part);
        }
    }
    whole.join("::")
}

#[test]
fn every_way_to_write_a_path_is_read() {
    let text = r#"
        use crate::{a, b::{self, C as D, e::*}};
        use super::super::f::G; // crate::comment
        fn h(x: &self::I) { println!("crate::string {}", crate::j::k::<std::fs::File>()); }
        mod inner { use super::{super::L, M}; }
    "#;
    let paths: Vec<String> = mentions("one/two.rs", text).into_iter().map(|it| it.path).collect();
    let expected = "crate::a crate::b crate::b::C crate::b::e::* crate::f::G crate::one::two::I \
                    println! crate::j::k::< std::fs::File crate::one::L crate::one::two::M";
    assert_eq!(paths.join(" "), expected);
}
