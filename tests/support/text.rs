//! Reading what the gate wrote, without its own code.

use markdown::mdast::Node;
use sha2::{Digest, Sha256};

pub fn sha256(content: impl AsRef<[u8]>) -> String {
    Sha256::digest(content).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Every node of a text, as GitHub would parse it.
pub fn markdown_nodes(text: &str) -> Vec<Node> {
    let mut nodes = vec![markdown::to_mdast(text, &markdown::ParseOptions::gfm()).unwrap()];
    let mut next = 0;
    while next < nodes.len() {
        nodes.extend(nodes[next].children().cloned().unwrap_or_default());
        next += 1;
    }
    nodes
}
