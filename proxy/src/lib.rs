//! Runs one node's share of a job.
