//! Lists of names with numbers in brackets, as Slurm writes them: `n[08-10,15],r[1-2]n[1-2]-ib`.

use std::ops::RangeInclusive;

use anyhow::{Context, Result, ensure};

use super::{MAX_HOSTS, MAX_NAME_BYTES};

/// Splits a list at the commas and spaces outside brackets.
pub fn items(list: &str) -> impl Iterator<Item = &str> {
    let mut is_inside = false;
    let parts = move |letter: char| {
        is_inside = letter == '[' || (is_inside && letter != ']');
        !is_inside && (letter == ',' || letter.is_whitespace())
    };
    list.split(parts).filter(|item| !item.is_empty())
}

/// Every name that one item stands for. The last bracket varies fastest.
pub fn expand(item: &str) -> Result<Vec<String>> {
    let mut pieces = item.split('[');
    let mut names = vec![pieces.next().unwrap_or_default().to_owned()];
    for piece in pieces {
        let (inside, after) = piece.split_once(']').context("a '[' is never closed")?;
        let ranges: Vec<(RangeInclusive<u64>, usize)> =
            inside.split(',').map(range).collect::<Result<_>>()?;
        let numbers: u128 = ranges.iter().map(|(range, _)| u128::from(range.end() - range.start()) + 1).sum();
        ensure!(
            numbers * names.len() as u128 <= MAX_HOSTS as u128,
            "the range is past the limit of {MAX_HOSTS} hosts"
        );
        let longest =
            names[0].len() + ranges.iter().map(|&(_, width)| width).max().unwrap_or(0) + after.len();
        ensure!(longest <= MAX_NAME_BYTES, "a host name is longer than {MAX_NAME_BYTES} bytes");
        let endings = ranges
            .iter()
            .flat_map(|(range, width)| range.clone().map(move |n| format!("{n:0width$}{after}")));
        names = names
            .iter()
            .flat_map(|name| endings.clone().map(move |ending| format!("{name}{ending}")))
            .collect();
    }
    Ok(names)
}

/// A number or two, and the width of the first, which sets the padding.
fn range(text: &str) -> Result<(RangeInclusive<u64>, usize)> {
    let text = text.trim();
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let number = |digits: &str| digits.parse().ok().filter(|_| !digits.starts_with('+'));
    let numbers = number(first).zip(number(last)).filter(|(first, last)| first <= last);
    let (low, high) =
        numbers.with_context(|| format!("'{text}' is neither a number nor a rising range such as 1-4"))?;
    Ok((low..=high, first.len()))
}
