//! Fills in the `%` codes of a label or a file name.

use std::time::Duration;

use crate::control::Origin;

/// `pattern` for output of `origin`, printed `elapsed` after the start. Unknown codes stay as they are.
pub fn expand(pattern: &str, origin: &Origin, elapsed: Duration) -> String {
    let mut expanded = String::new();
    let mut rest = pattern;
    while let Some((before, after)) = rest.split_once('%') {
        expanded += before;
        let (value, used) = match after.bytes().next() {
            Some(b'r') => (origin.rank.to_string(), 1),
            Some(b'g') => (origin.world.to_string(), 1),
            Some(b'p') => (origin.node.to_string(), 1),
            Some(b'h') => (origin.host.to_string(), 1),
            Some(b't') => (format!("{:.6}", elapsed.as_secs_f64()), 1),
            Some(b'%') => ("%".to_owned(), 1),
            _ => ("%".to_owned(), 0),
        };
        expanded += &value;
        rest = &after[used..];
    }
    expanded + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn codes_are_filled_in_and_other_text_is_kept() {
        let origin = Origin { world: 1, rank: 12, node: 3, host: "n4".into() };
        let expanded = expand("[%g.%r %p=%h %t] 100%% %é %", &origin, Duration::from_millis(1500));
        assert_eq!(expanded, "[1.12 3=n4 1.500000] 100% %é %");
    }
}
