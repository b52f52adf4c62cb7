//! Datatypes and operations, checked against naive models.

#![allow(unsafe_code)]

mod bounds;
mod model;
mod operations;
mod properties;
