//! Finds the launcher and learns who we are.

use std::env;
use std::str::FromStr;

use super::{Client, ClientError, Identity, Link};
use crate::limits;
use crate::wire::{Message, Version};

impl Client {
    /// Joins the job that `PMI_FD` or `PMI_PORT` names. `None` means that neither is set.
    pub fn from_environment(version: Version) -> Result<Option<Self>, ClientError> {
        let (link, rank, size) = if env::var_os("PMI_FD").is_some() {
            let descriptor = variable("PMI_FD")?;
            let link = Link::inherit(descriptor).map_err(|error| match error.raw_os_error() {
                Some(libc::EBADF | libc::ENOTSOCK) => ClientError::NotInherited(descriptor),
                _ => error.into(),
            })?;
            (link, variable("PMI_RANK")?, variable("PMI_SIZE")?)
        } else if let Ok(address) = env::var("PMI_PORT") {
            let mut link =
                Link::dial(&address).map_err(|source| ClientError::Unreachable { address, source })?;
            link.call(Version::One, &Message::new("initack").with("pmiid", variable::<u32>("PMI_ID")?))?;
            let (size, rank, _debug) = (link.receive()?, link.receive()?, link.receive()?);
            (link, rank.require("rank")?, size.require("size")?)
        } else {
            return Ok(None);
        };
        Self::start(link, version, rank, size).map(Some)
    }

    /// Initializes as `rank` of `size` over a connection that is already made.
    pub fn start(mut link: Link, version: Version, rank: u32, size: u32) -> Result<Self, ClientError> {
        if rank >= size {
            return Err(ClientError::BadVariable("PMI_RANK"));
        }
        let init = match version {
            Version::One => {
                Message::new("init").with("pmi_version", 1).with("pmi_subversion", 1).with("obelia", 1)
            }
            Version::Two => Message::new("init").with("pmi_version", 2).with("pmi_subversion", 0),
        };
        let greeting = link.call(Version::One, &init)?;
        if greeting.get("pmi_version") != init.get("pmi_version") {
            return Err(ClientError::Refused("it speaks another version of PMI".to_owned()));
        }
        let identity = Identity {
            rank,
            size,
            appnum: 0,
            job: String::new(),
            is_spawned: env::var_os("PMI_SPAWNED").is_some_and(|value| value == "1"),
            max_key: limits::KEY,
            max_value: limits::VALUE,
        };
        let mut client = Self { link, version, identity, greeting };
        match version {
            Version::One => client.learn_identity_v1()?,
            Version::Two => client.learn_identity_v2()?,
        }
        Ok(client)
    }

    fn learn_identity_v1(&mut self) -> Result<(), ClientError> {
        if self.is_under_obelia() {
            self.identity.job = self.greeting.require("kvsname")?;
            self.identity.appnum = self.greeting.require("appnum")?;
            return Ok(());
        }
        let maxes = self.call(Message::new("get_maxes"))?;
        self.identity.max_key = maxes.require("keylen_max")?;
        self.identity.max_value = maxes.require("vallen_max")?;
        self.identity.appnum = self.call(Message::new("get_appnum"))?.require("appnum")?;
        self.identity.job = self.call(Message::new("get_my_kvsname"))?.require("kvsname")?;
        Ok(())
    }

    fn learn_identity_v2(&mut self) -> Result<(), ClientError> {
        let full_init = Message::new("fullinit")
            .with_optional("pmijobid", env::var("PMI_JOBID").ok())
            .with("pmirank", self.identity.rank)
            .with("threaded", "FALSE");
        let reply = self.call(full_init)?;
        self.identity.appnum = reply.require("appnum")?;
        self.identity.is_spawned |= reply.get("spawner-jobid").is_some();
        self.identity.job = self.call(Message::new("job-getid"))?.require("jobid")?;
        Ok(())
    }
}

fn variable<T: FromStr>(name: &'static str) -> Result<T, ClientError> {
    env::var(name).ok().and_then(|text| text.parse().ok()).ok_or(ClientError::BadVariable(name))
}
