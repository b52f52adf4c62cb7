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

/// Whether a line that is streamed reaches a distant core sooner than one that is stored. That was measured
/// between the chiplets of AMD's processors, and is assumed nowhere else.
pub fn streams_lines_well() -> bool {
    #[cfg(target_arch = "x86_64")]
    {
        // Asking traps to the hypervisor, so ask once.
        static IS_AMD: std::sync::LazyLock<bool> =
            std::sync::LazyLock::new(|| std::arch::x86_64::__cpuid(0).ebx == u32::from_le_bytes(*b"Auth"));
        *IS_AMD
    }
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// Writes a whole line past the caches, its first word last. Nothing orders it with other stores.
///
/// # Safety
/// `line` is a cache line that we may write.
#[cfg(not(loom))]
#[inline(always)]
pub(crate) unsafe fn stream_line(line: *mut u64, first: u64, rest: [u64; 7]) {
    for (at, word) in (1..).zip(rest).chain([(0, first)]) {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: the word is inside the line.
        unsafe {
            std::arch::asm!("movnti [{}], {}", in(reg) line.add(at), in(reg) word, options(nostack, preserves_flags))
        };
        #[cfg(not(target_arch = "x86_64"))]
        // SAFETY: as above.
        unsafe { std::sync::atomic::AtomicU64::from_ptr(line.add(at)) }
            .store(word, std::sync::atomic::Ordering::Release);
    }
}

/// Up to 32 bytes as words. It passes through no memory, because a wide load of narrow
/// stores would have to wait for every earlier store, and those to a peer's ring are slow.
#[inline(always)]
pub(crate) fn to_words(bytes: &[u8]) -> [u64; 4] {
    let (whole, rest) = bytes.as_chunks::<8>();
    let last = match (rest.first_chunk(), rest.last_chunk()) {
        (Some(low), Some(high)) => {
            u64::from(u32::from_le_bytes(*low))
                | u64::from(u32::from_le_bytes(*high)) << (8 * (rest.len() - 4))
        }
        _ => rest.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)),
    };
    // Words past the end are not read, so any value serves.
    std::array::from_fn(|at| whole.get(at).map_or(last.to_le(), |word| u64::from_ne_bytes(*word)))
}

#[inline(always)]
pub(crate) fn prefetch<T>(_value: &T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(
            std::ptr::from_ref(_value).cast(),
        );
    }
}
