//! Copies into shared memory.
#![allow(unsafe_code)]

/// Copies past the caches. A reader in a distant cache gets the bytes sooner from memory than from
/// ours, and we need not first take the lines back from it. The bytes are visible on return.
///
/// # Panics
/// If the lengths differ.
#[inline]
pub fn stream(to: &mut [u8], from: &[u8]) {
    assert_eq!(to.len(), from.len());
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx") {
        // SAFETY: the processor has AVX.
        return unsafe { stream_avx(to, from) };
    }
    to.copy_from_slice(from);
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx")]
fn stream_avx(to: &mut [u8], from: &[u8]) {
    use std::arch::x86_64::{__m256i, _mm_sfence, _mm256_loadu_si256, _mm256_stream_si256};

    #[repr(align(64))]
    struct Line([__m256i; 2]);

    // SAFETY: any bytes are a valid `Line`, and the reverse.
    let (before, lines, after) = unsafe { to.align_to_mut::<Line>() };
    let (first, rest) = from.split_at(before.len());
    let (sources, last) = rest.split_at(size_of_val(lines));
    before.copy_from_slice(first);
    after.copy_from_slice(last);
    for (line, source) in lines.iter_mut().zip(sources.chunks_exact(size_of::<Line>())) {
        for (half, source) in line.0.iter_mut().zip(source.chunks_exact(size_of::<__m256i>())) {
            // SAFETY: `source` has 32 bytes and `half` is aligned. The fence below precedes any other access.
            unsafe { _mm256_stream_si256(half, _mm256_loadu_si256(source.as_ptr().cast())) };
        }
    }
    _mm_sfence();
}
