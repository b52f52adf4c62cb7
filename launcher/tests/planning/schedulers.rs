//! Hosts, slots and launchers from the variables of batch systems.

use obelia_launcher::plan::Launcher;

use crate::{assert_hosts, given, hosts, plan};

const SLURM: &str =
    "HYDRA_LAUNCHER_EXEC=start SLURM_JOB_NODELIST=n[1-2] SLURM_JOB_NUM_NODES=2 SLURM_TASKS_PER_NODE=2,1";

#[test]
fn each_system_gives_hosts_slots_and_its_own_launcher() {
    let systems = [
        (SLURM, Launcher::Slurm),
        ("LOADL_HOSTFILE=<n1\nn1\nn2> MP_CHILD=0", Launcher::LoadLeveler),
        ("LSF_BINDIR=/lsf LSB_MCPU_HOSTS='n1 2 n2 1 '", Launcher::Lsf),
        (
            "SGE_ROOT=/sge ARC=lx PE_HOSTFILE=<n1 2 all.q@n1 0,0:0,1\nn2 1 all.q@n2 UNDEFINED>",
            Launcher::GridEngine,
        ),
        ("PBS_NODEFILE=<n1\nn1\nn2>", Launcher::Pbs),
        ("COBALT_NODEFILE=<n1:2\nn2>", Launcher::Ssh),
    ];
    for (variables, launcher) in systems {
        let plan = plan(&format!("{variables} -launcher-exec start app"));
        assert_eq!((hosts(&plan).as_str(), plan.start.launcher), ("n1 n1 n2", launcher), "{variables}");
    }
}

#[test]
fn ssh_serves_where_the_systems_command_is_missing() {
    let folder = tempfile::tempdir().unwrap();
    let line = format!("PATH={} PBS_NODEFILE=<login\nn2> app", folder.path().display());
    assert_eq!((plan(&line).start.launcher, plan(&line).start.fork_local), (Launcher::Ssh, true));
    std::fs::write(folder.path().join("pbsdsh"), "").unwrap();
    assert_eq!((plan(&line).start.launcher, plan(&line).start.fork_local), (Launcher::Pbs, false));
}

#[test]
fn slurm_node_lists_are_read_in_full() {
    let lists = [
        ("b[1-2],a7", "b1 b2 a7"),
        ("n[08-10,15],login", "n08 n09 n10 n15 login"),
        ("r[1-2]n[1-2]", "r1n1 r1n2 r2n1 r2n2"),
        ("n[9-10]-ib,gpu_a[1-2]", "n9-ib n10-ib gpu_a1 gpu_a2"),
    ];
    for (list, expected) in lists {
        let nodes = expected.split(' ').count();
        let variables =
            format!("SLURM_NODELIST={list} SLURM_NNODES={nodes} SLURM_TASKS_PER_NODE='1(x{nodes})'");
        assert_hosts(&[(&variables, expected)]);
    }
}

#[test]
fn inside_a_slurm_step_the_slots_are_the_jobs() {
    let step = "SLURM_TASKS_PER_NODE=1 SLURM_JOB_CPUS_PER_NODE=4,2 SLURM_CPUS_PER_TASK=2";
    assert_hosts(&[(&format!("{SLURM} {step}"), "n1 n1 n2")]);
}

#[test]
fn options_choose_among_systems_and_replace_the_allocation() {
    assert_hosts(&[
        (&format!("PBS_NODEFILE=<a> {SLURM}"), "n1 n1 n2"),
        (&format!("PBS_NODEFILE=<a> {SLURM} -rmk pbs"), "a"),
        (&format!("{SLURM} -rmk user"), "login.site"),
        (&format!("{SLURM} -ppn 1"), "n1 n2"),
    ]);
    let launcher = |options: &str| plan(&format!("{SLURM} {options} app")).start.launcher;
    assert_eq!(launcher("-hosts n2"), Launcher::Slurm);
    assert_eq!(launcher("-hosts n2,elsewhere"), Launcher::Ssh);
    assert_eq!(launcher("-launcher ssh"), Launcher::Ssh);
}

#[test]
fn each_node_keeps_its_own_variables_unless_they_are_asked_for() {
    let variables = format!("{SLURM} SLURMD_NODENAME=n1 CUDA_VISIBLE_DEVICES=3 SLINGSHOT_VNIS=5 MINE=1");
    let by_srun = plan(&format!("{variables} app"));
    let names = ["SLURMD_NODENAME", "CUDA_VISIBLE_DEVICES", "SLINGSHOT_VNIS", "MINE"];
    assert_eq!(names.map(|name| given(&by_srun, 0, name)), [None, None, None, Some("1")]);
    assert_eq!(
        plan(&format!("{variables} -genvnone app")).sections[0].environment.unset,
        ["HYDRA_LAUNCHER_EXEC", "MINE"]
    );
    assert_eq!(given(&plan(&format!("{variables} -x SLINGSHOT_VNIS app")), 0, "SLINGSHOT_VNIS"), Some("5"));
}
