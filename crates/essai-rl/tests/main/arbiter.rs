use essai_rl::{Agent, Arbitration, Settings, Totals, tasks};

use crate::{learn, textbook};

fn on_the_cliff(arbitration: Arbitration, max_backups: Option<u64>, seed: u64) -> Totals {
    let mut settings = textbook(Settings::new(Agent::Arbiter, 0.95, 1_000_000), 0.5, 0.0, 100);
    (settings.arbitration, settings.max_backups) = (arbitration, max_backups);
    settings.tolerance = Some(1e-3);
    learn(&tasks::cliff_walking().unwrap(), settings, seed).totals()
}

/// The mean total reward and backups of ten seeds.
fn means(arbitration: Arbitration) -> (f64, f64) {
    let runs = (0..10).map(|seed| on_the_cliff(arbitration, None, seed));
    runs.fold((0.0, 0.0), |sum, run| (sum.0 + run.reward / 10.0, sum.1 + run.backups as f64 / 10.0))
}

#[test]
fn a_price_keeps_the_planners_reward_for_a_fraction_of_its_backups() {
    let [habit, planner, random] = [0.0, 1.0, 0.3].map(|p| means(Arbitration::Chance(p)));
    let priced = means(Arbitration::Price(1e-4));
    assert!((habit.0 + 4228.0).abs() < 40.0 && habit.1 == 0.0, "{habit:?}");
    assert!(
        (planner.0 + 2613.0).abs() < 20.0 && (planner.1 / 243e3 - 1.0).abs() < 0.1,
        "{planner:?}"
    );
    assert!(priced.0 >= -2650.0 && priced.1 <= 0.4 * planner.1, "{priced:?}");
    assert!(random.0 < priced.0 && random.1 > priced.1, "{random:?}");
}

#[test]
fn the_cap_is_used_up_and_never_passed() {
    for cap in [0, 1, 5000, 20_000] {
        let spent = on_the_cliff(Arbitration::Chance(1.0), Some(cap), cap).backups;
        assert!(spent <= cap && spent + 192 > cap, "{spent} of {cap}");
    }
}
