//! Reads and writes. Each call is one function that describes the access, and one that carries it out.

use obelia_mpi::{
    Request,
    file::{
        Access,
        Direction::{self, Read, Write},
        File, Items, Party, Place,
    },
};

use crate::{chapters::request::report, prelude::*};

type Described<'a> = (&'a File, Access);

fn describe(file: &File, direction: Direction, place: Place, data: Typed) -> Result<Described<'_>> {
    let items: Items = Items {
        buffer: data.buffer(),
        count: data.count,
        datatype: (*data.datatype).clone(),
        address: data.address.bits(),
        label: data.datatype.handle().bits(),
    };
    Ok((file, Access { direction, place, items }))
}

pub fn read_at(file: &File, offset: isize, data: Typed) -> Result<Described<'_>> {
    describe(file, Read, Place::At(offset), data)
}

pub fn read(file: &File, data: Typed) -> Result<Described<'_>> {
    describe(file, Read, Place::Individual, data)
}

pub fn read_shared(file: &File, data: Typed) -> Result<Described<'_>> {
    describe(file, Read, Place::Shared, data)
}

pub fn write_at(file: &File, offset: isize, data: Typed) -> Result<Described<'_>> {
    describe(file, Write, Place::At(offset), data)
}

pub fn write(file: &File, data: Typed) -> Result<Described<'_>> {
    describe(file, Write, Place::Individual, data)
}

pub fn write_shared(file: &File, data: Typed) -> Result<Described<'_>> {
    describe(file, Write, Place::Shared, data)
}

pub fn alone((file, access): Described<'_>, status: Option<&mut Status>) -> Result<()> {
    report(file.access(access, Party::Alone).into(), status)
}

pub fn together((file, access): Described<'_>, status: Option<&mut Status>) -> Result<()> {
    report(file.access(access, Party::Together).into(), status)
}

pub fn start_alone((file, access): Described<'_>) -> Result<Request> {
    file.start(access, Party::Alone)
}

pub fn start_together((file, access): Described<'_>) -> Result<Request> {
    file.start(access, Party::Together)
}

pub fn begin((file, access): Described<'_>) -> Result<()> {
    file.begin(access)
}

pub fn end_read(file: &File, _: Address, status: Option<&mut Status>) -> Result<()> {
    report(file.end(Read).into(), status)
}

pub fn end_write(file: &File, _: Address, status: Option<&mut Status>) -> Result<()> {
    report(file.end(Write).into(), status)
}
