//! The servers of a job's nodes, joined by a launcher of a few lines.

use std::collections::{HashMap, VecDeque};

use obelia_pmi::wire::WireError;
use obelia_pmi::{Answer, Barrier, Event, Job, LocalRank, NodeMap, ProtocolError, Query, Server, limits};

const INIT_V1: &str = "cmd=init pmi_version=1 pmi_subversion=1\n";
const INIT_V2: &str = "cmd=init pmi_version=2 pmi_subversion=0\n";

struct Cluster {
    nodes: NodeMap,
    servers: Vec<Server>,
    arrivals: HashMap<Barrier, u32>,
    replies: HashMap<u32, VecDeque<String>>,
    /// Every event but replies.
    seen: Vec<Event>,
}

impl Cluster {
    fn of(job: Job, init: &str) -> Self {
        let nodes = job.nodes.clone();
        let ranks = |node| nodes.ranks_on(node).into_iter().map(|rank| LocalRank { rank, appnum: 0 });
        let servers = (0..nodes.count()).map(|node| Server::new(job.clone(), ranks(node))).collect();
        let mut cluster =
            Self { nodes, servers, arrivals: HashMap::new(), replies: HashMap::new(), seen: Vec::new() };
        for rank in 0..cluster.nodes.size() {
            cluster.call(rank, init);
        }
        cluster.seen.clear();
        cluster
    }

    fn new(nodes: &[u32], init: &str) -> Self {
        Self::of(Job::new("job", NodeMap::from_nodes(nodes)), init)
    }

    fn try_send(&mut self, rank: u32, text: &str) -> Result<(), ProtocolError> {
        let framed = if text.ends_with(';') { format!("{:<6}{text}", text.len()) } else { text.to_owned() };
        let result = self.servers[self.nodes.node_of(rank) as usize].receive(rank, framed.as_bytes());
        self.settle();
        result
    }

    /// Sends a request, and returns the rank's oldest unread reply.
    fn call(&mut self, rank: u32, text: &str) -> String {
        self.try_send(rank, text).unwrap();
        self.reply(rank)
    }

    fn reply(&mut self, rank: u32) -> String {
        self.replies.entry(rank).or_default().pop_front().unwrap_or_default()
    }

    fn exit(&mut self, rank: u32) {
        self.servers.iter_mut().for_each(|server| server.rank_gone(rank));
        self.settle();
    }

    fn settle(&mut self) {
        while let Some((node, event)) =
            (0..self.servers.len()).find_map(|n| Some((n, self.servers[n].next_event()?)))
        {
            match &event {
                Event::Reply { rank, bytes } => {
                    self.replies
                        .entry(*rank)
                        .or_default()
                        .push_back(String::from_utf8(bytes.clone()).unwrap());
                    continue;
                }
                Event::Share(pairs) => {
                    self.servers.iter_mut().for_each(|server| server.absorb(pairs.clone()))
                }
                Event::Fence { barrier, arrived } => {
                    *self.arrivals.entry(barrier.clone()).or_default() += arrived;
                    if self.arrivals[barrier] == barrier.expected(self.nodes.size()) {
                        self.arrivals.remove(barrier);
                        self.servers.iter_mut().for_each(|server| server.release(barrier));
                    }
                }
                Event::Ask { ticket, query: Query::Fetch { owner, key } } => {
                    let answer = self.servers[self.nodes.node_of(*owner) as usize].fetch(key);
                    self.servers[node].answer(*ticket, answer);
                }
                _ => {}
            }
            self.seen.push(event);
        }
    }

    fn fence(&mut self) {
        let ranks = 0..self.nodes.size();
        ranks.clone().for_each(|rank| self.try_send(rank, "cmd=barrier_in\n").unwrap());
        ranks.for_each(|rank| assert_eq!(self.reply(rank), "cmd=barrier_out rc=0 tag=0\n"));
    }

    fn shared(&self) -> usize {
        self.seen.iter().map(|event| if let Event::Share(pairs) = event { pairs.len() } else { 0 }).sum()
    }
}

#[test]
fn a_put_travels_once_and_gets_stay_on_the_node() {
    let mut job = Cluster::new(&[0, 0, 1], INIT_V1);
    job.call(0, "cmd=put kvsname=job key=k value=v\n");
    assert!(job.call(2, "cmd=get kvsname=job key=k\n").contains("rc=-1"));
    job.fence();
    job.fence();
    assert_eq!(job.shared(), 1);
    job.seen.clear();
    assert_eq!(job.call(2, "cmd=get kvsname=job key=k\n"), "cmd=get_result rc=0 value=v\n");
    assert_eq!(job.seen, []);
}

#[test]
fn a_job_on_one_node_needs_no_launcher() {
    let mut job = Cluster::new(&[0, 0], INIT_V1);
    job.call(0, "cmd=put key=k value=v\n");
    job.fence();
    assert_eq!(job.seen, []);
}

#[test]
fn a_large_job_fetches_a_card_once_for_each_node_that_needs_it() {
    let mut job =
        Cluster::of(Job { on_demand: true, ..Job::new("job", NodeMap::from_nodes(&[0, 1, 1])) }, INIT_V1);
    for card in ["old", "new"] {
        job.call(0, &format!("cmd=put key=obelia-0-card value={card}\n"));
        job.fence();
        assert_eq!(job.shared(), 0);
        job.seen.clear();
        for rank in [1, 2] {
            assert!(job.call(rank, "cmd=get key=obelia-0-card\n").ends_with(&format!("value={card}\n")));
        }
        assert_eq!(job.seen.len(), 1);
    }
}

#[test]
fn a_group_barrier_carries_puts_and_leaves_other_ranks_out() {
    let mut job = Cluster::new(&[0, 0, 1], INIT_V1);
    job.call(0, "cmd=put key=k value=v\n");
    assert_eq!(job.call(0, "cmd=barrier_in group=0,2:7\n"), "");
    assert_eq!(job.call(2, "cmd=barrier_in group=2,0:7\n"), "cmd=barrier_out rc=0 tag=7\n");
    assert_eq!((job.reply(0).as_str(), job.reply(1).as_str()), ("cmd=barrier_out rc=0 tag=7\n", ""));
    assert!(job.call(2, "cmd=get key=k\n").ends_with("value=v\n"));
}

#[test]
fn barriers_of_one_name_queue_while_other_requests_are_served() {
    let mut job = Cluster::new(&[0, 1], INIT_V1);
    let enter = "cmd=barrier_in group=WORLD:3\n";
    assert_eq!(job.call(0, &enter.repeat(2)), "");
    assert!(job.call(0, "cmd=get_appnum\n").starts_with("cmd=appnum"));
    for _ in 0..2 {
        assert!(job.call(1, enter).ends_with("tag=3\n"));
        assert!(job.reply(0).ends_with("tag=3\n"));
        assert_eq!(job.reply(0), "");
    }
}

#[test]
fn a_barrier_does_not_wait_for_a_rank_that_has_exited() {
    for exits_first in [true, false] {
        let mut job = Cluster::new(&[0, 1], INIT_V1);
        if exits_first {
            job.exit(1);
        }
        job.call(0, "cmd=barrier_in\n");
        if !exits_first {
            job.exit(1);
        }
        assert!(job.seen.contains(&Event::Stranded { waiting: 0, gone: 1 }));
    }
}

#[test]
fn the_exit_of_a_rank_outside_the_group_does_no_harm() {
    let mut job = Cluster::new(&[0, 0, 1], INIT_V1);
    job.exit(2);
    job.call(0, "cmd=barrier_in group=NODE:0\n");
    assert!(job.call(1, "cmd=barrier_in group=NODE:0\n").starts_with("cmd=barrier_out"));
    assert_eq!(job.seen, []);
}

#[test]
fn each_pmi2_dialect_gets_the_fullinit_reply_that_it_can_read() {
    let mut job = Cluster::new(&[0, 0], INIT_V2);
    assert!(job.call(0, "cmd=fullinit;pmirank=0;threaded=FALSE;").ends_with("pmiverbose=FALSE;"));
    assert!(
        job.call(1, "cmd=fullinit;pmirank=1;")
            .ends_with("rank=1;size=2;appnum=0;debugged=FALSE;pmiverbose=0;")
    );
    assert!(job.call(1, "cmd=job-getid;thrid=9;").ends_with("thrid=9;rc=0;jobid=job;"));
}

#[test]
fn a_wait_for_a_node_attribute_ends_with_its_put_or_with_the_last_who_could_put_it() {
    let mut job = Cluster::new(&[0, 0, 1], INIT_V2);
    assert_eq!(job.call(0, "cmd=info-getnodeattr;key=k;wait=TRUE;"), "");
    job.call(1, "cmd=info-putnodeattr;key=k;value=v;");
    assert!(job.reply(0).ends_with("found=TRUE;value=v;"));
    assert!(job.call(2, "cmd=info-getnodeattr;key=k;wait=FALSE;").ends_with("found=FALSE;"));

    job.call(0, "cmd=info-getnodeattr;key=never;wait=TRUE;");
    job.exit(1);
    assert!(job.reply(0).contains("rc=-1"));
}

#[test]
fn a_spawn_of_several_blocks_is_one_question_with_one_reply() {
    let mut job = Cluster::new(&[0], INIT_V1);
    let blocks = "mcmd=spawn|nprocs=1|execname=./a|totspawns=2|spawnssofar=1|argcnt=2|arg1=a b|arg2=x=y;z|\
        preput_num=1|preput_key_0=PORT|preput_val_0=p|info_num=1|info_key_0=wdir|info_val_0=/d|endcmd|\
        mcmd=spawn|nprocs=3|execname=./b|totspawns=2|spawnssofar=2|argcnt=0|info_num=0|endcmd|";
    assert_eq!(job.call(0, &blocks.replace('|', "\n")), "");
    let [Event::Ask { ticket, query: Query::Spawn(spawn) }] = &job.seen[..] else { panic!("{:?}", job.seen) };
    assert_eq!(spawn.preput, [("PORT".to_owned(), "p".to_owned())]);
    assert_eq!(spawn.programs[0].arguments, ["a b", "x=y;z"]);
    assert_eq!(spawn.programs[0].info, [("wdir".to_owned(), "/d".to_owned())]);
    assert_eq!((spawn.programs[1].command.as_str(), spawn.programs[1].count), ("./b", 3));

    job.servers[0].answer(*ticket, Answer::Value("child".to_owned()));
    job.settle();
    assert_eq!(job.reply(0), "cmd=spawn_result rc=0 jobid=child\n");
}

#[test]
fn a_mapping_too_long_for_a_value_is_missing_except_to_our_own_client() {
    let nodes: Vec<u32> = (0..200).flat_map(|node| vec![node; 1 + node as usize % 2]).collect();
    let mut job = Cluster::new(&nodes, INIT_V1);
    assert!(job.call(0, "cmd=get key=PMI_process_mapping\n").contains("rc=-1"));
    assert!(job.call(0, "cmd=init pmi_version=1 obelia=1\n").ends_with(",(199,1,2))\n"));
}

#[test]
fn puts_past_a_limit_get_an_error_reply() {
    let mut job = Cluster::new(&[0], INIT_V1);
    let mut put =
        |key: &str, length| job.call(0, &format!("cmd=put key={key} value={}\n", "v".repeat(length)));
    assert!(put(&"k".repeat(limits::KEY), limits::VALUE).contains("rc=0"));
    assert!(put(&"k".repeat(limits::KEY + 1), 1).contains("rc=-1"));
    assert!(put("k", limits::VALUE + 1).contains("rc=-1"));
    assert!(put("PMI_process_mapping", 1).contains("rc=-1"));
    let too_many = limits::STORE_PER_RANK / limits::VALUE;
    assert!((0..too_many).any(|key| put(&key.to_string(), limits::VALUE).contains("may_store_at_most")));
}

#[test]
fn breaches_of_the_protocol_are_named() {
    let breach = |init, text: &str| Cluster::new(&[0, 0], init).try_send(0, text).unwrap_err();
    assert!(matches!(breach("", "cmd=barrier_in\n"), ProtocolError::OutOfOrder(_)));
    assert!(matches!(breach(INIT_V1, "cmd=finalize\ncmd=get_maxes\n"), ProtocolError::OutOfOrder(_)));
    assert!(matches!(breach(INIT_V1, "cmd=kvs-fence;"), ProtocolError::OutOfOrder(_)));
    assert!(matches!(breach(INIT_V1, "cmd=dance\n"), ProtocolError::UnknownCommand(_)));
    assert!(matches!(breach(INIT_V1, "cmd=put key=k\n"), ProtocolError::Wire(WireError::BadField { .. })));
    assert_eq!(breach(INIT_V1, "cmd=barrier_in group=0,5:0\n"), ProtocolError::ForeignBarrier);
    assert_eq!(breach(INIT_V1, &"cmd=barrier_in\n".repeat(2000)), ProtocolError::TooManyRequests);
}

#[test]
fn an_exchange_gives_every_node_each_nodes_text_in_one_piece() {
    let mut job = Cluster::new(&[0, 1, 1], INIT_V1);
    let texts = ["ab".repeat(limits::SHARE_CHUNK), "cd".to_owned()];
    for _ in 0..2 {
        job.servers.iter_mut().zip(&texts).for_each(|(server, text)| server.exchange(text));
        job.settle();
    }
    let whole = Event::Exchanged(texts.concat());
    assert_eq!(job.seen.iter().filter(|&event| *event == whole).count(), 4);
}
