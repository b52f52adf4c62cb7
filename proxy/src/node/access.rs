//! The ways by which ranks reach PMI besides their inherited socket: a TCP port, and PMIx. Each is opened
//! for the first rank that needs it.

use std::{
    collections::VecDeque,
    error::Error,
    ffi::{CString, OsString},
    os::unix::ffi::OsStringExt,
    sync::Arc,
};

use mio::Registry;
use obelia_pmi::Event;

use super::connection::Connection;
use super::pmix::{Errand, Pmix};
use super::port::Port;
use super::program::{Program, c_string};
use super::rank::Recruit;
use super::{Crew, Harness, Ranks};
use crate::control::{Letter, Node, Origin, RankFault, Stage, World};
use crate::description::PmiProtocol;

/// An Open MPI program that is not served PMIx would run as singletons. Asked for this component, which
/// does not exist, it prints the name and stops. Every Open MPI opens this framework, and no script sets it.
pub const OPEN_MPI_TRIPWIRE: (&str, &str) =
    ("OMPI_MCA_bml", "Obelia says: start this Open MPI program with mpiexec --pmi pmix");

type Variables = Vec<(OsString, OsString)>;

#[derive(Default)]
pub struct Access {
    pub port: Option<Port>,
    pub pmix: Option<Pmix>,
    /// Letters for the PMIx server. Other nodes may write before it has started.
    pub pmix_letters: VecDeque<Letter>,
}

impl Access {
    /// The variables by which the rank with this index finds PMI and PMIx.
    pub fn admit(
        &mut self,
        (recruit, index): (&Recruit, usize),
        node: &Node,
        world: &Arc<World>,
        program: &Program,
        harness: &Harness<'_>,
    ) -> Result<Vec<CString>, RankFault> {
        let mut variables = || -> Result<Variables, Box<dyn Error>> {
            let mut variables = self.pmi_variables(recruit, index, world, harness)?;
            match world.pmi.protocol {
                PmiProtocol::Pmi => {}
                PmiProtocol::Auto if program.open_mpi().is_none() => {
                    let (name, value) = OPEN_MPI_TRIPWIRE;
                    let has_company = world.size() > 1 || world.job.parent.is_some();
                    variables.extend(has_company.then(|| variable(name, value)));
                }
                _ => {
                    variables.extend(
                        self.pmix(node, program, harness.registry)?.admit(world, recruit.origin.rank)?,
                    );
                    variables.extend(open_mpi_variables(recruit, world));
                }
            }
            Ok(variables)
        };
        let variables =
            variables().map_err(|error| RankFault::Unstartable { code: 1, why: error.to_string() })?;
        variables
            .into_iter()
            .map(|(name, value)| c_string([name.into_vec(), value.into_vec()].join(&b'=')))
            .collect()
    }

    fn pmi_variables(
        &mut self,
        recruit: &Recruit,
        index: usize,
        world: &World,
        harness: &Harness<'_>,
    ) -> Result<Variables, Box<dyn Error>> {
        if !world.pmi.over_tcp {
            return Ok(vec![
                variable("PMI_FD", harness.spawner.pmi_descriptor()),
                variable("PMI_RANK", recruit.origin.rank),
                variable("PMI_SIZE", world.size()),
            ]);
        }
        let port = match &mut self.port {
            Some(port) => port,
            vacant => vacant.insert(Port::open(harness.registry)?),
        };
        let (address, id) = port.admit(index)?;
        Ok(vec![variable("PMI_PORT", address), variable("PMI_ID", id)])
    }

    fn pmix(
        &mut self,
        node: &Node,
        program: &Program,
        registry: &Registry,
    ) -> Result<&mut Pmix, Box<dyn Error>> {
        let library = program.open_mpi().and_then(|open_mpi| open_mpi.pmix_library.as_deref());
        Ok(match &mut self.pmix {
            Some(pmix) => pmix,
            vacant => vacant.insert(Pmix::start(node, library, registry)?),
        })
    }
}

/// What Open MPI's own launcher sets, and its users' scripts read.
fn open_mpi_variables(recruit: &Recruit, world: &World) -> Variables {
    let (local_rank, local_size) = recruit.local;
    let is_crowded = std::thread::available_parallelism().is_ok_and(|cpus| local_size > cpus.get());
    vec![
        variable("OMPI_COMM_WORLD_RANK", recruit.origin.rank),
        variable("OMPI_COMM_WORLD_SIZE", world.size()),
        variable("OMPI_COMM_WORLD_LOCAL_RANK", local_rank),
        variable("OMPI_COMM_WORLD_LOCAL_SIZE", local_size),
        variable("OMPI_COMM_WORLD_NODE_RANK", local_rank),
        // It then yields the processor when it waits.
        variable("OMPI_MCA_mpi_oversubscribe", u8::from(is_crowded)),
    ]
}

fn variable(name: &str, value: impl ToString) -> (OsString, OsString) {
    (name.into(), value.to_string().into())
}

impl Ranks {
    /// Gives a caller of the PMI port to the rank that it names, unless that rank is in the middle of MPI.
    pub(super) fn take_caller(&mut self, caller: usize, registry: &Registry) {
        let identified = self.access.port.as_mut().and_then(|port| port.identify(caller, registry));
        let Some((index, stream)) = identified else { return };
        let Some(started) = self.started.get_mut(index).filter(|started| started.pid.is_some()) else {
            return;
        };
        let Origin { world, rank, .. } = started.origin;
        if self.berths[&world].crew.stage(rank) != Stage::Initialized {
            started.connection = Some(Connection::new(stream));
            self.asking.push(index);
        }
    }

    /// Gives the PMIx server its letters, and does what it asks.
    pub(super) fn serve_pmix(&mut self, registry: &Registry) {
        let Some(pmix) = &mut self.access.pmix else { return };
        self.access.pmix_letters.drain(..).for_each(|letter| pmix.hear(letter));
        while let Some(errand) = self.access.pmix.as_mut().and_then(Pmix::next_errand) {
            match errand {
                Errand::Tell(message) => self.outbox.push_back(message),
                Errand::Exchange(world, text) => self.with_crew(world, registry, |crew| crew.exchange(&text)),
                Errand::Report(world, event) => self.with_crew(world, registry, |crew| report(crew, event)),
            }
        }
    }
}

/// libpmix does not show us a fence until all local ranks have entered it, so a missing one would go unseen.
fn report(crew: &mut Crew, event: Event) {
    if let Event::Initialized { rank } = event {
        crew.expect_everybody(rank);
    }
    crew.handle(event);
}
