//! Run-time CPU detection and vector maths shared by the essai crates.
