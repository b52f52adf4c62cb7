//! The sequence of basic elements in a datatype, without their displacements.

use std::ops::ControlFlow;

use crate::predefined::Class;
use crate::{Datatype, Predefined};

impl Datatype {
    /// How many basic elements `bytes` packed bytes hold, or `None` if they end inside one.
    pub fn elements_in(&self, bytes: usize) -> Option<usize> {
        self.convert(bytes, Self::size, Self::elements)
    }

    /// How many packed bytes the first `elements` basic elements take, or `None` if no number of items has so many.
    pub fn bytes_of(&self, elements: usize) -> Option<usize> {
        self.convert(elements, Self::elements, Self::size)
    }

    /// The basic elements in one item. A pair has two.
    pub fn elements(&self) -> usize {
        self.layout().elements
    }

    /// Visits the basic elements of `count` items in order, as a type and how many of it come in a row.
    pub fn visit_elements(
        &self,
        count: usize,
        visit: &mut impl FnMut(Predefined, usize) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        match (self.basic().map(|basic| (basic, basic.class())), self.derived()) {
            (Some((pair, Class::Pair(value, index))), _) => (0..count * (self.size() / pair.size()))
                .try_for_each(|_| {
                    visit(value, 1)?;
                    visit(index, 1)
                }),
            (Some((basic, _)), _) => visit(basic, count * self.elements()),
            (None, Some(derived)) if self.size() > 0 => (0..count * derived.map.count).try_for_each(|_| {
                derived
                    .map
                    .members
                    .iter()
                    .try_for_each(|member| member.of.visit_elements(member.length, visit))
            }),
            (None, _) => ControlFlow::Continue(()),
        }
    }

    /// Takes a prefix of the signature that is `amount` long by one measure, and gives its length by another.
    fn convert(&self, amount: usize, from: fn(&Self) -> usize, to: fn(&Self) -> usize) -> Option<usize> {
        if amount == 0 {
            return Some(0);
        }
        let whole = amount.checked_div(from(self))?.checked_mul(to(self))?;
        let rest = amount % from(self);
        if rest == 0 {
            return Some(whole);
        }
        let Some(derived) = self.derived() else {
            let Class::Pair(value, _) = self.predefined().map(Predefined::class)? else { return None };
            return (rest == from(value.datatype())).then_some(whole.checked_add(to(value.datatype()))?);
        };
        let map = &derived.map;
        let (from_once, to_once) = (from(self) / map.count, to(self) / map.count);
        let (mut rest, mut done) = (rest % from_once, rest / from_once * to_once);
        for member in &map.members {
            let taken = rest.min(member.length * from(&member.of));
            done += member.of.convert(taken, from, to)?;
            rest -= taken;
        }
        whole.checked_add(done)
    }
}
