//! What every transport must do. A transport's test file says `pub mod conformance;` and then
//! `conformance!(open)`, where `open` is an [`Open`].
#![allow(missing_docs, unsafe_code)]

pub mod access;
pub mod ending;
pub mod frames;
mod group;

pub use group::{Group, Member, Open, pattern};

/// Makes tests of the whole suite, or of the parts that are named.
#[macro_export]
macro_rules! conformance {
    ($open:expr) => {
        $crate::conformance!($open, frames, access, ending);
    };
    ($open:expr, frames) => {
        $crate::conformance!(@tests $open, frames:
            frames_of_every_length_arrive_whole_and_in_order
            both_ends_may_call_at_once
            the_callee_answers_without_calling
            a_full_link_refuses_frames_and_recovers
            many_senders_keep_their_own_order
            every_lane_carries_its_own_frames
            flushing_alone_delivers_a_burst
            a_sleeper_is_woken_by_a_frame
        );
    };
    ($open:expr, access) => {
        $crate::conformance!(@tests $open, access:
            reads_copy_exactly_what_was_asked_for
            writes_change_exactly_what_was_asked_for
            atomics_return_the_previous_value
            many_reads_mix_with_frames
            an_access_outside_the_exposure_fails
        );
    };
    ($open:expr, ending) => {
        $crate::conformance!(@tests $open, ending:
            closing_loses_nothing
            both_ends_may_close_at_once
            talking_to_a_dead_peer_ends_in_lost
            severing_ends_every_operation_once
            a_damaged_address_is_refused
        );
    };
    ($open:expr, $first:ident, $($rest:ident),+) => {
        $crate::conformance!($open, $first);
        $crate::conformance!($open, $($rest),+);
    };
    (@tests $open:expr, $part:ident: $($name:ident)+) => {
        $(#[test] fn $name() { $crate::conformance::$part::$name($open); })+
    };
}
