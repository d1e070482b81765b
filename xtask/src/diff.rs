//! What differs between two texts, word by word or line by line.

use std::fmt::Write;

use similar::algorithms::{Capture, Compact, Replace, myers};
use similar::udiff::UnifiedHunkHeader;
use similar::{DiffOp, group_diff_ops};

/// Unchanged lines on either side of a change.
const CONTEXT: usize = 2;

/// `similar`'s shortcuts choose the algorithm at run time, so each use would compile all of them.
pub fn edits(old: &[&str], new: &[&str]) -> Vec<DiffOp> {
    let mut edits = Compact::new(Replace::new(Capture::new()), old, new);
    let Ok(()) = myers::diff(&mut edits, old, 0..old.len(), new, 0..new.len());
    edits.into_inner().into_inner().into_ops()
}

/// Without a file header; `None` when nothing differs. `label` ends the header of each hunk.
pub fn unified(old: &str, new: &str, label: impl Fn(&[DiffOp]) -> String) -> Option<String> {
    let [old, new] = [old, new].map(|text| Vec::from_iter(text.lines()));
    let mut text = String::new();
    for hunk in group_diff_ops(edits(&old, &new), CONTEXT) {
        writeln!(text, "{}{}", UnifiedHunkHeader::new(&hunk), label(&hunk)).ok()?;
        for change in hunk.iter().flat_map(|edit| edit.iter_changes(&old, &new)) {
            writeln!(text, "{}{}", change.tag(), change.value()).ok()?;
        }
    }
    (!text.is_empty()).then_some(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn distant_changes_are_hunks_of_their_own_with_two_lines_around() {
        let diff = |old, new| unified(old, new, |_| " here".to_owned());
        let (old, new) = ("a\nb\nc\nd\ne\nf\ng\n", "A\nb\nc\nd\ne\nf\ng\nh\n");
        let hunks = "@@ -1,3 +1,3 @@ here\n-a\n+A\n b\n c\n@@ -6,2 +6,3 @@ here\n f\n g\n+h\n";
        assert_eq!(diff(old, new).as_deref(), Some(hunks));
        assert_eq!((diff(old, old), diff("", "")), (None, None));
    }
}
