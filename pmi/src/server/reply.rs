//! How an answer is worded for the client that asked.

use crate::Answer;
use crate::wire::{Message, Version};

/// A request that still needs its reply.
#[derive(Debug)]
pub(super) struct Caller {
    pub rank: u32,
    pub version: Version,
    pub command: String,
    /// Threaded PMI-2 clients match replies to requests by this field.
    thread: Option<String>,
}

impl Caller {
    pub fn new(rank: u32, version: Version, request: &Message) -> Self {
        Self {
            rank,
            version,
            command: request.command.clone(),
            thread: request.get("thrid").map(str::to_owned),
        }
    }

    /// The start of a reply that reports success.
    pub fn success(&self) -> Message {
        self.heading().with("rc", 0)
    }

    pub fn failure(&self, reason: &str) -> Message {
        let failed = self.heading().with("rc", -1);
        let reason: String = reason.chars().take(200).collect();
        match self.version {
            Version::One => failed.with("msg", reason.replace([' ', '\n', '='], "_")),
            Version::Two => failed.with("errmsg", reason),
        }
    }

    pub fn answer(&self, answer: &Answer) -> Message {
        let success = self.success();
        match (answer, self.command.as_str()) {
            (Answer::Done | Answer::Met { .. }, _) => success,
            (Answer::Failed(reason), _) => self.failure(reason),
            (Answer::Missing, "kvs-get" | "info-getjobattr" | "info-getnodeattr") => {
                success.with("found", "FALSE")
            }
            (Answer::Missing, "get") => self.failure("key not found"),
            (Answer::Missing, _) => self.failure("service not found"),
            (Answer::Value(value), "get") => success.with("value", value),
            (Answer::Value(port), "lookup_name") => success.with("port", port),
            // Slurm reads `value` and MPICH `port`.
            (Answer::Value(port), "name-lookup") => {
                success.with("found", "TRUE").with("value", port).with("port", port)
            }
            (Answer::Value(job), "spawn") => success.with("jobid", job),
            (Answer::Value(value), _) => success.with("found", "TRUE").with("value", value),
        }
    }

    fn heading(&self) -> Message {
        let command = match (self.version, self.command.as_str()) {
            (Version::Two, command) => format!("{command}-response"),
            (Version::One, "init") => "response_to_init".to_owned(),
            (Version::One, "initack") => "initack".to_owned(),
            (Version::One, "barrier_in") => "barrier_out".to_owned(),
            (Version::One, "finalize") => "finalize_ack".to_owned(),
            (Version::One, command) => match command.strip_prefix("get_") {
                Some(subject) => subject.to_owned(),
                None => format!("{}_result", command.trim_end_matches("_name")),
            },
        };
        Message::new(command).with_optional("thrid", self.thread.as_ref())
    }
}
