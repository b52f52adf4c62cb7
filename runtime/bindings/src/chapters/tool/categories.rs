//! The two categories: one holds all control variables, and one all performance variables.

use super::{Ignored, Label, Outcome, at_index, counters::COUNTERS, index_of};
use crate::prelude::*;

struct Category {
    name: &'static str,
    description: &'static str,
    cvars: usize,
    pvars: usize,
}

fn all() -> impl Iterator<Item = Category> {
    let settings: usize = obelia_settings::all().count();
    let categories: [Category; 2] = [
        Category { name: "settings", description: "The OBELIA_* variables", cvars: settings, pvars: 0 },
        Category { name: "counters", description: "What this rank holds", cvars: 0, pvars: COUNTERS.len() },
    ];
    categories.into_iter()
}

/// They never change.
pub fn t_category_changed() -> Outcome<c_int> {
    Ok(0)
}

pub fn t_category_get_num() -> Outcome<usize> {
    Ok(all().count())
}

pub fn t_category_get_index(name: String) -> Outcome<usize> {
    index_of(all().map(|category| category.name), &name)
}

pub fn t_category_get_info(index: c_int, name: Label, description: Label) -> Outcome<(usize, usize, usize)> {
    let category: Category = at_index(all(), index)?;
    name.write(category.name)?;
    description.write(category.description)?;
    Ok((category.cvars, category.pvars, 0))
}

pub fn t_category_get_cvars(index: c_int, _room: Ignored, indexes: OutArray<usize>) -> Outcome<()> {
    Ok(indexes.write(0..at_index(all(), index)?.cvars)?)
}

pub fn t_category_get_pvars(index: c_int, _room: Ignored, indexes: OutArray<usize>) -> Outcome<()> {
    Ok(indexes.write(0..at_index(all(), index)?.pvars)?)
}

pub fn t_category_get_nothing(index: c_int, _room: Ignored, _indexes: Ignored) -> Outcome<()> {
    at_index(all(), index).map(drop)
}

pub fn t_category_get_num_events(index: c_int) -> Outcome<usize> {
    at_index(all(), index).map(|_| 0)
}
