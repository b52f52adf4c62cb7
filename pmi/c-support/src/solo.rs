//! A job of one rank, for a program that no launcher started. A thread plays the launcher.

use std::error::Error;
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;

use obelia_pmi::wire::Version;
use obelia_pmi::{
    Answer, Client, Event, Job, LocalRank, MuteLauncher, NameService, Names, NodeMap, Query, Server,
};

pub fn client(version: Version) -> Result<Client, Box<dyn Error>> {
    MuteLauncher::rule_out()?;
    let (ours, theirs) = UnixStream::pair()?;
    std::thread::Builder::new().spawn(|| serve(theirs))?;
    Ok(Client::start(ours.into(), version, 0, 1)?)
}

fn serve(mut socket: UnixStream) -> Option<()> {
    let job = Job::new(format!("singleton-{}", std::process::id()), NodeMap::single_node(1));
    let mut server = Server::new(job, [LocalRank { rank: 0, appnum: 0 }]);
    let mut names = NameService::new(None);
    let mut bytes = [0; 4096];
    loop {
        let count = socket.read(&mut bytes).ok().filter(|&count| count > 0)?;
        server.receive(0, &bytes[..count]).ok()?;
        while let Some(event) = server.next_event() {
            match event {
                Event::Reply { bytes, .. } => socket.write_all(&bytes).ok()?,
                Event::Segment { ticket } => server.answer(ticket, Answer::Missing),
                Event::Ask { ticket, query } => server.answer(ticket, answer(&mut names, &query)),
                _ => {}
            }
        }
    }
}

fn answer(names: &mut NameService, query: &Query) -> Answer {
    match query {
        Query::Publish { service, port } => names.publish(service, port),
        Query::Lookup(service) => names.lookup(service),
        Query::Unpublish(service) => names.unpublish(service),
        _ => Answer::Failed("this needs a launcher".to_owned()),
    }
}
