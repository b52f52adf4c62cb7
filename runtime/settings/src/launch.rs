//! How `mpiexec` starts, watches and ends a job.

settings! {
    /// The seconds within which a host that is dead or cut off ends the job.
    LOST_SECONDS: u16 = "30";

    /// The seconds that a host's proxy has to come up, login included.
    LOGIN_SECONDS: u16 = "25";

    /// The seconds that processes have to end by themselves after a signal, a failure or the last rank's exit.
    GRACE_SECONDS: u16 = "3";

    /// How many proxies each proxy starts. With 0 it is 32, or 256 where one srun starts them all.
    FAN_OUT: usize = "0";
}
