//! Who reads whom when everybody's word must reach some readers.
//!
//! A few members simply read each other. Among hundreds, the head of each subtree of the reductions'
//! [`Tree`] first reads the heads below it and speaks for them, until few are left.

use std::ops::Range;

use crate::collective::order::Tree;

/// A reader fetches this many cache lines, side by side, in less time than a further tier takes.
pub(super) const FLAT: usize = 32;
/// How many subtrees a head speaks for.
const RADIX: usize = 8;

/// The members whose notes we read, in order.
#[derive(Clone, Debug)]
pub(super) struct Authors {
    /// Members, or subtrees if `heads` is set.
    pub places: Range<usize>,
    /// The tree, and the width of the subtrees whose heads are meant.
    heads: Option<(Tree, usize)>,
    /// Set if they have heard from every member, over this many earlier rounds.
    pub speak_for_all: Option<u64>,
}

impl Authors {
    pub const NONE: Self = Self { places: 0..0, heads: None, speak_for_all: None };

    #[inline(always)]
    pub fn one(member: usize) -> Self {
        Self { places: member..member + 1, ..Self::NONE }
    }

    #[inline(always)]
    pub fn all(members: usize) -> Self {
        Self { places: 0..members, heads: None, speak_for_all: Some(0) }
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.places.is_empty()
    }

    #[inline(always)]
    pub fn member(&self, place: usize) -> usize {
        self.heads.map_or(place, |(tree, width)| tree.first_rank(place * width))
    }

    pub fn members(self) -> impl Iterator<Item = usize> {
        self.places.clone().map(move |place| self.member(place))
    }

    /// The members, if they follow one another.
    #[inline(always)]
    pub fn run(&self) -> Option<Range<usize>> {
        self.heads.is_none().then_some(self.places.start..self.places.end)
    }
}

/// One member's part in one tier.
#[derive(Clone, Debug)]
pub(super) struct Tier {
    pub readers: Range<usize>,
    pub authors: Authors,
}

impl Tier {
    /// The part of `me` in a tier in which `audience` reads `authors`.
    #[inline(always)]
    pub fn new(me: usize, speaks: bool, audience: Range<usize>, authors: Authors) -> Self {
        Self {
            authors: if audience.contains(&me) { authors } else { Authors::NONE },
            readers: if speaks && audience != (me..me + 1) { audience } else { 0..0 },
        }
    }
}

/// The tiers of member `me` of `size`, from the bottom. The top one is read by `audience`.
pub(super) struct Tiers {
    me: usize,
    size: usize,
    audience: Range<usize>,
    /// Everybody who posts in the next tier.
    speakers: Option<Authors>,
}

impl Tiers {
    #[inline(always)]
    pub fn new(me: usize, size: usize, audience: Range<usize>) -> Self {
        Self { me, size, audience, speakers: Some(Authors::all(size)) }
    }

    /// Our part in the tier in which the heads of wider subtrees read `speakers`.
    fn climb(&mut self, speakers: Authors) -> (Range<usize>, Authors) {
        let tree: Tree = Tree::over(self.size);
        let width: usize = speakers.heads.map_or(1, |(_, width)| width) * RADIX;
        let (subtree, place) = (tree.subtree(self.me, width), tree.leaf_of(self.me) / width);
        let speak_for_all: Option<u64> = speakers.speak_for_all.map(|depth| depth + 1);
        self.speakers =
            Some(Authors { places: 0..tree.leaves / width, heads: Some((tree, width)), speak_for_all });
        let places: Range<usize> =
            speakers.heads.map_or(subtree.clone(), |_| place * RADIX..(place + 1) * RADIX);
        (subtree.start..subtree.start + 1, Authors { places, speak_for_all: None, ..speakers })
    }
}

impl Iterator for Tiers {
    type Item = Tier;

    #[inline(always)]
    fn next(&mut self) -> Option<Tier> {
        let (me, speakers) = (self.me, self.speakers.take()?);
        let speaks: bool = speakers.heads.is_none_or(|(tree, width)| tree.subtree(me, width).start == me);
        let is_top: bool = speakers.places.len() <= FLAT;
        let (audience, authors) =
            if is_top { (self.audience.clone(), speakers) } else { self.climb(speakers) };
        Some(Tier::new(me, speaks, audience, authors))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::collective::order::halves;

    fn bracket(places: Range<usize>, operand: &dyn Fn(usize) -> String) -> String {
        match places.len() {
            1 => operand(places.start),
            _ => format!("({})", halves(places).map(|side| bracket(side, operand)).join(" ")),
        }
    }

    #[test]
    fn tiers_bracket_like_the_whole_tree_and_read_only_what_is_posted_for_them() {
        for size in (2..70).chain([255, 256, 257, 511, 512, 513, 700, 1024]) {
            let root = size / 3;
            let mut tiers: Vec<Tiers> = (0..size).map(|me| Tiers::new(me, size, root..root + 1)).collect();
            let mut values: Vec<String> = (0..size).map(|me| me.to_string()).collect();
            while let Some(parts) = tiers.iter_mut().map(Iterator::next).collect::<Option<Vec<Tier>>>() {
                let posted = values.clone();
                for (me, Tier { authors, .. }) in
                    parts.iter().enumerate().filter(|(_, part)| !part.authors.is_empty())
                {
                    assert!(authors.places.len() <= FLAT);
                    assert!(
                        authors
                            .clone()
                            .members()
                            .all(|author| author == me || parts[author].readers.contains(&me))
                    );
                    values[me] =
                        bracket(authors.places.clone(), &|place| posted[authors.member(place)].clone());
                }
            }
            assert_eq!(values[root], bracket(0..size, &|member| member.to_string()));
        }
    }
}
