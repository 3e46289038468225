//! The files of large sweeps.

use std::fs;

use crate::lab::Lab;

const SAVING: &str = "seeds = 1001\nparams = { data = 'one', mode = 'saves' }";

fn pack(lab: &Lab) -> std::path::PathBuf {
    let all = fs::read_dir(lab.path("results/a/store/segments")).unwrap();
    all.map(|entry| entry.unwrap().path()).find(|it| it.extension().unwrap() == "files").unwrap()
}

#[test]
fn a_large_sweep_packs_its_files_and_unpacks_the_same_as_a_small_one_writes() {
    let (lab, small) = (Lab::with_config(SAVING), Lab::with_config(SAVING));
    lab.ok("sweep a.toml").says(&["unpack results/a`"]);
    assert!(lab.entries("results") < 25);
    small.ok("sweep a.toml --set seeds=[77,770]");
    assert_eq!(small.column("results/a/files.csv", "packed"), ["false"; 4]);

    lab.ok("unpack results seed=77 noise").says(&["11 files"]);
    lab.ok("unpack results seed=77").says(&["22 files"]);
    let listed = lab.column("results/a/files.csv", "path");
    for path in small.column("results/a/files.csv", "path") {
        let content = |lab: &Lab| fs::read(lab.path("results/a").join(&path)).unwrap();
        assert!(listed.contains(&path) && content(&lab) == content(&small));
    }
}

#[test]
fn a_run_whose_packed_files_were_cut_off_is_done_again_and_altered_ones_are_refused() {
    let lab = Lab::with_config(SAVING);
    lab.ok("sweep a.toml --threads 1");
    let (path, mut bytes) = (pack(&lab), fs::read(pack(&lab)).unwrap());
    bytes[0] ^= 1;
    fs::write(path, &bytes[..bytes.len() - 1]).unwrap();
    lab.ok("sweep a.toml").says(&["1 torn or damaged record"]);
    assert_eq!(lab.started()[1001..], ["0 1000"]);
    lab.exits(1, "unpack results runs/seed=0_").says(&["noise.csv is damaged"]);
}
