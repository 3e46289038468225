//! The runs' files, at their paths or packed in the store.

use std::fs;

use crate::lab::Lab;

const SAVING: &str = "seeds = 1001\npack = true\nparams = { data = 'one', mode = 'saves' }";

fn pack(lab: &Lab) -> std::path::PathBuf {
    let all = fs::read_dir(lab.path("results/a/store/segments")).unwrap();
    all.map(|entry| entry.unwrap().path()).find(|it| it.extension().unwrap() == "files").unwrap()
}

#[test]
fn a_sweep_of_any_size_writes_its_files_at_their_paths_and_packed_ones_unpack_the_same() {
    let (lab, plain) =
        (Lab::with_config(SAVING), Lab::with_config(&SAVING.replace("pack = true", "")));
    lab.ok("sweep a.toml").says(&["unpack results/a`"]);
    assert!(lab.entries("results") < 25);
    plain.ok("sweep a.toml");
    let paths = plain.column("results/a/files.csv", "path");
    assert_eq!(plain.column("results/a/files.csv", "packed"), ["false"; 2002]);
    assert!(paths.iter().all(|path| plain.path("results/a").join(path).is_file()));
    assert!(plain.entries("results/a/store") < 10);

    lab.ok("unpack results seed=77 noise").says(&["11 files"]);
    lab.ok("unpack results seed=77").says(&["22 files"]);
    assert_eq!(lab.column("results/a/files.csv", "path"), paths);
    for path in paths.iter().filter(|path| path.contains("seed=77")) {
        let content = |lab: &Lab| fs::read(lab.path("results/a").join(path)).unwrap();
        assert_eq!(content(&lab), content(&plain));
    }

    plain.config("a.toml", SAVING);
    plain.ok("sweep a.toml").says(&["nothing to do"]);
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
