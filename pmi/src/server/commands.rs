//! What each command does. PMI-1's name comes first where both versions have one.

use super::reply::Caller;
use super::{Event, ProtocolError, Server, spawn};
use crate::wire::{Message, Version};
use crate::{Answer, Barrier, MAPPING_KEY, Query, SEGMENT_KEY, limits, owner_of};

/// The version of PMI-1 that has group barriers.
const SUBVERSION: u32 = 2;

impl Server {
    pub(super) fn execute(&mut self, caller: Caller, request: &Message) -> Result<(), ProtocolError> {
        let rank = caller.rank;
        let ok = caller.success();
        let reply = match request.command.as_str() {
            "initack" => return self.greet_port_client(caller),
            "init" => self.init(&caller, request)?,
            "fullinit" => self.full_init(&caller, request)?,
            "finalize" => {
                self.session(rank)?.version = None;
                self.events.push_back(Event::Finalized { rank });
                ok
            }
            "abort" => {
                self.events.push_back(abort(rank, request));
                return Ok(());
            }

            "get_maxes" => ok
                .with("kvsname_max", limits::JOB_NAME)
                .with("keylen_max", limits::KEY)
                .with("vallen_max", limits::VALUE),
            "get_appnum" => ok.with("appnum", self.session(rank)?.appnum),
            "get_universe_size" => ok.with("size", self.universe_size()),
            "get_my_kvsname" => ok.with("kvsname", &self.job.name),
            "job-getid" => ok.with("jobid", &self.job.name),

            "put" | "kvs-put" => {
                let (key, value): (String, String) = (request.require("key")?, request.require("value")?);
                caller.answer(&self.put(rank, &key, &value)?)
            }
            "get" | "kvs-get" | "info-getjobattr" => return self.get(caller, request),
            "info-putnodeattr" => caller.answer(&self.put_node_attribute(rank, request)?),
            "info-getnodeattr" => return self.get_node_attribute(caller, request),

            "barrier_in" | "kvs-fence" => {
                let barrier = request.get("group").map_or(Some(Barrier::WORLD), Barrier::parse);
                return self.enter(caller, barrier.ok_or_else(|| request.bad_field("group"))?);
            }
            "ring" => return self.enter_ring(caller, request),

            "publish_name" | "name-publish" => {
                let query = Query::Publish { service: service(request)?, port: request.require("port")? };
                return self.ask(caller, query);
            }
            "lookup_name" | "name-lookup" => return self.ask(caller, Query::Lookup(service(request)?)),
            "unpublish_name" | "name-unpublish" => {
                return self.ask(caller, Query::Unpublish(service(request)?));
            }
            "spawn" => return self.spawn(caller, request),

            _ if caller.version == Version::Two => caller.failure("this command is not supported"),
            // A PMI-1 client could not tell which reply is the one to its unknown command.
            unknown => return Err(ProtocolError::UnknownCommand(unknown.to_owned())),
        };
        self.reply(caller, reply);
        Ok(())
    }

    /// A client that came by `PMI_PORT` learns its place from these four lines.
    fn greet_port_client(&mut self, caller: Caller) -> Result<(), ProtocolError> {
        let rank = caller.rank;
        let place = caller.success().with("rank", rank).with("size", self.size());
        let acknowledgement = place.with("appnum", self.session(rank)?.appnum).with("debug", 0);
        self.reply(caller, acknowledgement);
        for (key, value) in [("size", self.size()), ("rank", rank), ("debug", 0)] {
            let bytes = Message::new("set").with(key, value).encode(Version::One)?;
            self.events.push_back(Event::Reply { rank, bytes });
        }
        Ok(())
    }

    fn init(&mut self, caller: &Caller, request: &Message) -> Result<Message, ProtocolError> {
        let (version, number, subversion) = match request.require("pmi_version")? {
            1 => (Version::One, 1, SUBVERSION),
            2 => (Version::Two, 2, 0),
            _ => return Ok(caller.failure("the PMI versions are 1 and 2")),
        };
        let session = self.session(caller.rank)?;
        let appnum = session.appnum;
        if session.version.replace(version).is_none() {
            self.events.push_back(Event::Initialized { rank: caller.rank });
        }
        let reply = caller.success().with("pmi_version", number).with("pmi_subversion", subversion);
        if !request.flag("obelia") {
            return Ok(reply);
        }
        // Our own client gets all that it needs to start in this one round trip.
        Ok(reply
            .with("kvsname", &self.job.name)
            .with("appnum", appnum)
            .with("universe", self.universe_size())
            .with_optional("mapping", Some(&self.mapping).filter(|text| text.len() < limits::MESSAGE / 2)))
    }

    fn full_init(&mut self, caller: &Caller, request: &Message) -> Result<Message, ProtocolError> {
        // Slurm's client, which says `threaded`, wants a boolean here; MPICH's wants a number.
        let verbose = if request.get("threaded").is_some() { "FALSE" } else { "0" };
        Ok(caller
            .success()
            .with("pmi-version", 2)
            .with("pmi-subversion", 0)
            .with("rank", caller.rank)
            .with("size", self.size())
            .with("appnum", self.session(caller.rank)?.appnum)
            .with_optional("spawner-jobid", self.job.parent.as_ref())
            .with("debugged", "FALSE")
            .with("pmiverbose", verbose))
    }

    fn universe_size(&self) -> i64 {
        self.job.universe_size.map_or(-1, i64::from)
    }

    fn put(&mut self, rank: u32, key: &str, value: &str) -> Result<Answer, ProtocolError> {
        let session = self.sessions.get_mut(&rank).ok_or(ProtocolError::UnknownRank)?;
        if let Err(refusal) = self.store.put(key, value, &mut session.stored_bytes) {
            return Ok(Answer::Failed(refusal.to_string()));
        }
        let stays_here = self.job.on_demand && owner_of(key) == Some(rank);
        if !stays_here && self.sessions.len() < self.size() as usize {
            self.store.share(key);
        }
        Ok(Answer::Done)
    }

    fn get(&mut self, caller: Caller, request: &Message) -> Result<(), ProtocolError> {
        let key: String = request.require("key")?;
        let job = request.get("kvsname").or(request.get("jobid")).unwrap_or_default();
        let known = self.store.get(&key).or(self.fetched.get(&key));
        let answer = match (key.as_str(), known) {
            _ if !job.is_empty() && job != self.job.name => Answer::Failed(format!("{job} is not this job")),
            (_, Some(value)) => Answer::Value(value.to_owned()),
            // Without a mapping clients compare host names; one that was cut short would mislead them.
            (MAPPING_KEY, _) if self.mapping.len() < limits::VALUE => Answer::Value(self.mapping.clone()),
            ("universeSize", _) => Answer::Value(self.universe_size().to_string()),
            (SEGMENT_KEY, _) => {
                let ticket = self.hold(caller, None);
                self.events.push_back(Event::Segment { ticket });
                return Ok(());
            }
            _ => match owner_of(&key).filter(|&owner| self.keeps_its_keys_elsewhere(owner)) {
                Some(owner) => return self.ask(caller, Query::Fetch { owner, key }),
                None => Answer::Missing,
            },
        };
        self.reply_with(caller, &answer);
        Ok(())
    }

    fn keeps_its_keys_elsewhere(&self, owner: u32) -> bool {
        self.job.on_demand && owner < self.size() && !self.sessions.contains_key(&owner)
    }

    fn put_node_attribute(&mut self, rank: u32, request: &Message) -> Result<Answer, ProtocolError> {
        let (key, value): (String, String) = (request.require("key")?, request.require("value")?);
        let session = self.sessions.get_mut(&rank).ok_or(ProtocolError::UnknownRank)?;
        if let Err(refusal) = self.node_attributes.put(&key, &value, &mut session.stored_bytes) {
            return Ok(Answer::Failed(refusal.to_string()));
        }
        let found = Answer::Value(value);
        for caller in self.attribute_waits.remove(&key).unwrap_or_default() {
            self.reply_with(caller, &found);
        }
        Ok(Answer::Done)
    }

    fn get_node_attribute(&mut self, caller: Caller, request: &Message) -> Result<(), ProtocolError> {
        let key: String = request.require("key")?;
        match Answer::from(self.node_attributes.get(&key)) {
            Answer::Missing if request.flag("wait") => {
                self.attribute_waits.entry(key).or_default().push(caller);
                self.fail_hopeless_attribute_waits();
            }
            answer => self.reply_with(caller, &answer),
        }
        Ok(())
    }

    /// Once a rank of this node has gone and all the others wait for attributes, nobody is left to put one.
    pub(super) fn fail_hopeless_attribute_waits(&mut self) {
        let waits = |rank: &u32| self.attribute_waits.values().flatten().any(|caller| caller.rank == *rank);
        let is_hopeless = !self.attribute_waits.is_empty()
            && self.sessions.keys().any(|rank| self.gone.contains(rank))
            && self.sessions.keys().all(|rank| self.gone.contains(rank) || waits(rank));
        if is_hopeless {
            let failed = Answer::Failed("the ranks that could put this attribute have exited".to_owned());
            for caller in std::mem::take(&mut self.attribute_waits).into_values().flatten() {
                self.reply_with(caller, &failed);
            }
        }
    }

    /// Slurm's ring exchange is two puts, a barrier and two gets.
    fn enter_ring(&mut self, caller: Caller, request: &Message) -> Result<(), ProtocolError> {
        for side in ["ring-left", "ring-right"] {
            let value: String = request.require(side)?;
            if self.put(caller.rank, &format!("{side}-{}", caller.rank), &value)? != Answer::Done {
                return Err(request.bad_field(side).into());
            }
        }
        self.enter(caller, Barrier::WORLD)
    }

    pub(super) fn ring_reply(&self, caller: &Caller) -> Message {
        let (rank, size) = (caller.rank, self.size());
        let (left, right) = (rank.checked_sub(1).unwrap_or(size - 1), (rank + 1) % size);
        caller
            .success()
            .with("ring-count", rank)
            .with_optional("ring-left", self.store.get(&format!("ring-right-{left}")))
            .with_optional("ring-right", self.store.get(&format!("ring-left-{right}")))
    }

    fn spawn(&mut self, caller: Caller, request: &Message) -> Result<(), ProtocolError> {
        let session = self.session(caller.rank)?;
        session.spawn_bytes +=
            request.fields.iter().map(|(key, value)| key.len() + value.len()).sum::<usize>();
        if session.spawn_bytes > limits::MESSAGE {
            return Err(crate::wire::WireError::TooLong.into());
        }
        if !spawn::extend(&mut session.spawn, request)? {
            // Only the last block gets a reply.
            session.open_requests -= 1;
            return Ok(());
        }
        session.spawn_bytes = 0;
        let whole = std::mem::take(&mut session.spawn);
        self.ask(caller, Query::Spawn(whole))
    }
}

fn service(request: &Message) -> Result<String, ProtocolError> {
    Ok(request.require("service").or_else(|_| request.require("name"))?)
}

fn abort(rank: u32, request: &Message) -> Event {
    let message = ["message", "msg", "error_msg", "value"].into_iter().find_map(|key| request.get(key));
    Event::Abort {
        rank,
        code: request.require("exitcode").unwrap_or(1),
        message: message.unwrap_or_default().to_owned(),
    }
}
