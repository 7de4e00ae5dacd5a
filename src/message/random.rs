//! Stateless pseudo-random numbers, so that every choice is a function of the seed.

/// Returns output number `index` of the SplitMix64 generator with this `seed`.
pub fn derive_random(seed: u64, index: u64) -> u64 {
    let mut state = seed.wrapping_add(index.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    state = (state ^ (state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    state = (state ^ (state >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    state ^ (state >> 31)
}

/// Maps `random` onto `0..1`.
pub fn to_unit_interval(random: u64) -> f64 {
    (random >> 11) as f64 / (1u64 << 53) as f64
}

/// Maps `random` onto `0..count` without a division.
pub fn to_index(random: u64, count: usize) -> usize {
    ((u128::from(random) * count as u128) >> 64) as usize
}
