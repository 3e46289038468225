//! The agent and its baselines on tables of features.

use essai_localizer::rand::RngExt;

use super::*;

/// `gate` says nothing of the label, but tells whether `a` or `b` holds it. A tenth of the cells of
/// `gate` are missing if `has_gaps`. Twelve more columns are noise.
fn gated(has_gaps: bool) -> (World, Split) {
    let mut rng = rand_pcg::Pcg64::seed_from_u64(3);
    let mut text = (0..12).map(|k| format!("x{k},")).collect::<String>() + "gate,a,b,label\n";
    for row in 0..600 {
        (0..12).for_each(|_| text += &format!("{},", rng.random_range(0..1000)));
        let [gate, a, b] = rng.random::<[bool; 3]>().map(u8::from);
        let shown = if has_gaps && row % 10 == 0 { String::new() } else { gate.to_string() };
        text += &format!("{shown},{a},{},{}\n", 1000 * u32::from(b), [a, b][usize::from(gate)]);
    }
    let features = Features::read(text.as_bytes(), &Layout::default(), &PriceList::default());
    let features = features.unwrap();
    let split = features.split(&mut rng).unwrap();
    (features.world, split)
}

const GATE: usize = 12;

fn quick(budget: usize) -> Settings {
    Settings { budget, hidden: 32, batch: 16, epochs: 60, ..Settings::table(360) }
}

#[test]
fn it_buys_a_feature_that_only_tells_which_to_buy_next() {
    let (world, split) = gated(false);
    let training = fit(&world, &split, &Settings { epochs: 300, ..quick(2) }).unwrap();
    let test = training.agent.evaluate(&world, &split.test).unwrap();
    assert!(!training.is_exact);
    assert!(test.sequences().all(|sequence| sequence[0] == GATE));
    assert_eq!(test.accuracy(), 1.0);
}

#[test]
fn a_missing_feature_is_never_bought() {
    let (mut world, split) = gated(true);
    let blank = split.test[0];
    (0..15).for_each(|action| world.set_missing(blank.spot as usize, action));
    for form in [Form::Sampled, Form::Exact] {
        let agent = fit(&world, &split, &Settings { form, epochs: 3, ..quick(2) }).unwrap().agent;
        let test = agent.evaluate(&world, &split.test).unwrap();
        let mut episode = agent.episode();
        for (&pose, sequence) in split.test.iter().zip(test.sequences()) {
            assert_eq!(sequence.len(), if pose == blank { 0 } else { 2 });
            let (mut bought, mut reading) = (Vec::new(), [0.0]);
            episode.restart();
            while let Some(action) = episode.next_action() {
                if world.is_missing(pose, action) {
                    episode.rule_out(action);
                    continue;
                }
                world.read(pose, action, Scaling::NONE, &mut reading);
                episode.observe(&reading).unwrap();
                bought.push(action);
            }
            assert_eq!(bought, sequence);
        }
    }
}

#[test]
fn the_greedy_subset_finds_the_useful_features_that_it_can_pay_for() {
    let (world, split) = gated(false);
    let subset = |settings| {
        let rng = &mut rand_pcg::Pcg64::seed_from_u64(0);
        let mut chosen = greedy_subset(&world, &split, &settings, rng).unwrap();
        chosen.sort_unstable();
        chosen
    };
    assert_eq!(subset(quick(3)), [GATE, 13, 14]);
    let mut costs = vec![1.0; 15];
    costs[13] = 5.0;
    let thrifty = subset(Settings { costs, hard_budget: Some(2.0), ..quick(3) });
    assert!(thrifty.len() == 2 && thrifty.contains(&14), "{thrifty:?}");

    let bundled = bundle(&world, &split, &[GATE, 13, 14]).unwrap();
    let agent = fit(&bundled, &split, &quick(1)).unwrap().agent;
    let test = agent.evaluate(&bundled, &split.test).unwrap();
    assert_eq!((test.accuracy(), test.mean_cost()), (1.0, 3.0));
}

#[test]
fn screening_keeps_the_features_that_tell_and_can_be_paid_for() {
    let rng = &mut rand_pcg::Pcg64::seed_from_u64(0);
    let mut text = (0..300).map(|k| format!("x{k},")).collect::<String>() + "label\n";
    for _ in 0..500 {
        let row: Vec<i32> = (0..300).map(|_| rng.random_range(-9..=9)).collect();
        row.iter().for_each(|x| text += &format!("{x},"));
        // The second tells only by its size, which a test of means would miss.
        text += &format!("{}\n", u8::from(row[70] > 0) + 2 * u8::from(row[250].abs() > 4));
    }
    let table = Features::read(text.as_bytes(), &Layout::default(), &PriceList::default()).unwrap();
    let split = table.split(rng).unwrap();
    let kept = screen(&table.world, &split, &quick(2), rng).unwrap();
    assert!(kept.len() == 32 && kept.contains(&70) && kept.contains(&250), "{kept:?}");

    let mut costs = vec![1.0; 300];
    costs[70] = 9.0;
    let thrifty = Settings { costs, hard_budget: Some(2.0), ..quick(2) };
    assert!(!screen(&table.world, &split, &thrifty, rng).unwrap().contains(&70));
    let (few, split) = gated(false);
    assert_eq!(screen(&few, &split, &quick(2), rng).unwrap().len(), 15);
}

#[test]
fn screening_keeps_a_feature_that_only_tells_which_other_to_trust() {
    let rng = &mut rand_pcg::Pcg64::seed_from_u64(1);
    let mut text = (0..300).map(|k| format!("x{k},")).collect::<String>() + "label\n";
    for _ in 0..1000 {
        let row: Vec<i32> = (0..300).map(|_| rng.random_range(-9..=9)).collect();
        row.iter().for_each(|x| text += &format!("{x},"));
        text += &format!("{}\n", row[if row[200] > 0 { 70 } else { 250 }] > 0);
    }
    let table = Features::read(text.as_bytes(), &Layout::default(), &PriceList::default()).unwrap();
    let split = table.split(rng).unwrap();
    let kept = screen(&table.world, &split, &quick(2), rng).unwrap();
    assert!(kept.len() == 32 && [70, 200, 250].iter().all(|k| kept.contains(k)), "{kept:?}");
}
