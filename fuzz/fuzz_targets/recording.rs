//! Any bytes as a whole file: a bag, an MCAP file, a CARMEN log or a manifest.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| essai_fuzz::read(bytes));
