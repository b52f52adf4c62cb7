//! Several instances of a transport in one thread, and a record of what each has reported.

use std::time::{Duration, Instant};

use obelia_transport::{
    Action, Contact, Event, Exposure, Head, Limits, Link, Local, Name, Operation, Secret, SendError,
    Transport, TransportError,
};

/// Opens one instance for each rank of a job.
pub type Open = fn(&[Local]) -> Vec<Box<dyn Transport>>;

/// Bytes in which a shift or a swap shows.
pub fn pattern(len: usize, seed: u64) -> Vec<u8> {
    let period: Vec<u8> = (0..251).map(|at: u64| (at * 7 + seed) as u8).collect();
    let mut bytes = period.repeat(len.div_ceil(period.len()));
    bytes.truncate(len);
    bytes
}

pub struct Member {
    pub local: Local,
    pub address: Vec<u8>,
    /// `None` once it has died.
    pub transport: Option<Box<dyn Transport>>,
    pub frames: Vec<(Link, Head, Vec<u8>)>,
    pub done: Vec<(u64, Result<(), TransportError>)>,
    pub closed: Vec<Link>,
    pub lost: Vec<Link>,
}

impl Member {
    pub fn transport(&mut self) -> &mut dyn Transport {
        self.transport.as_deref_mut().unwrap()
    }

    pub fn poll(&mut self) -> bool {
        let Some(transport) = &mut self.transport else { return false };
        transport.poll(&mut |event| match event {
            Event::Frame { link, head, body } => self.frames.push((link, head, body.to_vec())),
            Event::Done { token, result } => self.done.push((token, result)),
            Event::Closed { link } => self.closed.push(link),
            Event::Lost { link, .. } => self.lost.push(link),
        })
    }

    pub fn expose<T>(&mut self, memory: &mut [T]) -> Exposure {
        // SAFETY: every test conceals its memory, or stops polling, before it frees it.
        unsafe { self.transport().expose(memory.as_mut_ptr().cast(), size_of_val(memory), true) }.unwrap()
    }
}

pub struct Group {
    pub members: Vec<Member>,
    pub limits: Limits,
    next_token: u64,
}

impl Group {
    pub fn new(open: Open, size: u32) -> Self {
        let local =
            |rank| Local { name: Name { job: 1, rank }, secret: Secret::random().unwrap(), job_size: size };
        let locals: Vec<Local> = (0..size).map(local).collect();
        let transports = open(&locals);
        let limits = transports[0].limits();
        let member = |(local, transport): (Local, Box<dyn Transport>)| {
            let (frames, done, closed, lost) = Default::default();
            Member {
                local,
                address: transport.address(),
                transport: Some(transport),
                frames,
                done,
                closed,
                lost,
            }
        };
        Self { members: locals.into_iter().zip(transports).map(member).collect(), limits, next_token: 0 }
    }

    /// Two members, of which the first has called the second.
    pub fn pair(open: Open) -> Self {
        let mut group = Self::new(open, 2);
        group.connect(0, 1);
        group
    }

    /// The first lane to a member.
    pub fn link(&self, to: usize) -> Link {
        Link { peer: self.members[to].local.name, lane: 0 }
    }

    /// Returns the number of lanes.
    pub fn connect(&mut self, from: usize, to: usize) -> u8 {
        let (Local { name, secret, .. }, address) =
            (self.members[to].local, self.members[to].address.clone());
        self.members[from].transport().connect(Contact { name, secret, address: &address }).unwrap().lanes
    }

    /// Polls everybody until `goal` holds.
    #[track_caller]
    pub fn until(&mut self, mut goal: impl FnMut(&mut Self) -> bool) {
        let deadline = Instant::now() + Duration::from_secs(120);
        while !goal(self) {
            assert!(Instant::now() < deadline, "the goal was never reached");
            if !self.members.iter_mut().fold(false, |moved, member| member.poll() | moved) {
                std::thread::yield_now();
            }
        }
    }

    /// Sends frame `number`, whose head and body follow from that, as soon as there is room.
    pub fn send(&mut self, from: usize, link: Link, number: u64, len: usize) {
        let body = pattern(len, number);
        self.until(|group| {
            match group.members[from].transport().send(link, [number, !number, len as u64], &body) {
                Err(SendError::Full) => false,
                result => result.map(|()| true).unwrap(),
            }
        });
    }

    /// Waits for `count` frames of [`send`](Self::send) on a link, and checks them.
    #[track_caller]
    pub fn expect(&mut self, at: usize, link: Link, count: usize) {
        let on_link = |frame: &&(Link, Head, Vec<u8>)| frame.0 == link;
        self.until(|group| group.members[at].frames.iter().filter(on_link).count() >= count);
        assert_eq!(self.members[at].frames.iter().filter(on_link).count(), count);
        for (number, (_, head, body)) in (0..).zip(self.members[at].frames.iter().filter(on_link)) {
            assert_eq!(*head, [number, !number, body.len() as u64]);
            assert!(*body == pattern(body.len(), number), "frame {number} was damaged");
        }
    }

    /// Starts an operation of the first member on the second, and returns its token.
    pub fn start(
        &mut self,
        action: Action,
        local: &mut [u8],
        key: &[u8],
        offset: usize,
    ) -> Result<u64, TransportError> {
        self.next_token += 1;
        let (link, token, mut result) = (self.link(1), self.next_token, Ok(()));
        let operation = Operation { action, local: local.as_mut_ptr(), len: local.len(), key, offset };
        self.until(|group| {
            // SAFETY: every test waits for its operations before it touches their memory.
            result = unsafe { group.members[0].transport().start(link, operation, token) };
            !matches!(result, Err(TransportError::Busy))
        });
        result.map(|()| token)
    }

    /// Starts an operation and waits for it.
    pub fn operate(
        &mut self,
        action: Action,
        local: &mut [u8],
        key: &[u8],
        offset: usize,
    ) -> Result<(), TransportError> {
        let token = self.start(action, local, key, offset)?;
        self.until(|group| !group.members[0].done.is_empty());
        let [(reported, result)] = std::mem::take(&mut self.members[0].done).try_into().unwrap();
        assert_eq!(reported, token);
        result
    }
}
