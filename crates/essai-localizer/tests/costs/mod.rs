//! Costs, budgets and the learned stop.

use essai_localizer::rand::RngExt;

use super::*;

/// Four classes. The view ahead gives classes 0 and 1 away; 2 and 3 take a look to the left as well.
fn half_easy() -> (World, Split) {
    let views = |label: usize| {
        let mut views = [0.0; 8];
        views[0] = [-1.0, 1.0, 0.0, 0.0][label];
        views[1] = [0.0, 0.0, -1.0, 1.0][label];
        views
    };
    let (world, split) = signpost();
    let readings = [(0..4).flat_map(views).collect(), vec![], vec![]].map(Readings::Reals).to_vec();
    let repertoire = Repertoire::turning(Action::reading("image", 'I', 1));
    (World::new(repertoire, 4, world.spots().to_vec(), readings).unwrap(), split)
}

fn outcome(world: &World, split: &Split, settings: Settings) -> (f64, f64) {
    let test = fit(world, split, &settings).unwrap().agent.evaluate(world, &split.test).unwrap();
    (test.accuracy(), test.mean_cost())
}

#[test]
fn it_goes_on_only_where_the_gain_is_worth_the_price() {
    let (world, split) = half_easy();
    // Two more actions gain ln 2 at the hard poses, so they pay below a price of 0.35.
    for form in [Form::Exact, Form::Sampled] {
        let at = |cost_weight| Settings { cost_weight, form, budget: 5, ..small() };
        assert_eq!(outcome(&world, &split, at(0.1)), (1.0, 2.0), "{form:?}");
        assert_eq!(outcome(&world, &split, at(0.6)), (0.75, 1.0), "{form:?}");
    }
    let policy = Policy::Forced(world.repertoire().scan(3));
    assert_eq!(
        outcome(&world, &split, Settings { policy, cost_weight: 0.1, epochs: 500, ..small() }),
        (1.0, 2.0)
    );
}

#[test]
fn a_mean_budget_is_held() {
    let (world, split) = half_easy();
    let at = |mean| Settings { mean_budget: Some(mean), budget: 5, ..small() };
    assert_eq!(outcome(&world, &split, at(2.0)), (1.0, 2.0));
    assert_eq!(outcome(&world, &split, at(1.2)), (0.75, 1.0));
}

#[test]
fn equal_costs_give_the_fixed_budget_model_exactly() {
    let (world, split) = signpost();
    for (budget, base) in (1..=5).flat_map(|b| [(b, small()), (b, Settings::thesis())]) {
        let base = Settings { epochs: 2, ..base };
        let bytes = |settings| fit(&world, &split, &settings).unwrap().agent.to_bytes().unwrap();
        let hard_budget = Some(budget as f64 + 0.5);
        assert_eq!(
            bytes(Settings { budget: 9, costs: vec![1.0; 3], hard_budget, ..base.clone() }),
            bytes(Settings { budget, ..base })
        );
    }
}

#[test]
fn no_episode_overspends_and_stepping_agrees_without_allocating() {
    let data = Maze::built_in("maze-b").unwrap().dataset(Sensors::Both, 2).unwrap();
    let (world, whole) = (&data.world, &data.folds[0]);
    let (train, validation) = (whole.train[..128].to_vec(), whole.validation[..50].to_vec());
    let split = Split { train, validation, ..Split::default() };
    let mut rng = rand_pcg::Pcg64::seed_from_u64(1);
    for case in 0..40 {
        let costs: Vec<f64> = (0..4).map(|_| f64::from(rng.random_range(0..20)) / 10.0).collect();
        let limit = costs[0].min(costs[3]) + f64::from(rng.random_range(0..40)) / 10.0;
        let settings = Settings {
            budget: rng.random_range(1..9),
            costs: costs.clone(),
            hard_budget: Some(limit),
            cost_weight: [0.0, 0.01][case % 2],
            form: [Form::Auto, Form::Sampled, Form::Sampled][case % 3],
            probes: rng.random_range(0..3),
            mask: rng.random(),
            model: [Model::Gru, Model::Set, Model::Rnn, Model::Lstm, Model::Independent][case % 5],
            epochs: 1,
            draws: 2,
            ..Settings::default()
        };
        let trained = fit(world, &split, &settings).unwrap().agent;
        let agent = Agent::from_bytes(&trained.to_bytes().unwrap()).unwrap();
        let scored = trained.evaluate(world, &split.validation).unwrap();
        let (mut episode, mut reading) = (agent.episode(), [0.0; 6]);
        let answers = scored.sequences().zip(scored.confidences());
        let allocations = allocation_counter::measure(|| {
            for (&(mut pose), (sequence, (confidence, _))) in split.validation.iter().zip(answers) {
                episode.restart();
                for &action in sequence {
                    assert_eq!(episode.next_action(), Some(action), "{settings:?}");
                    let reading = &mut reading[..agent.repertoire().actions[action].width];
                    pose.heading = agent.repertoire().turned(pose.heading, action);
                    world.read(pose, action, Scaling::NONE, reading);
                    episode.observe(reading).unwrap();
                }
                assert_eq!(episode.next_action(), None);
                assert!((episode.confidence() - confidence).abs() < 1e-4);
                let spent: f64 = sequence.iter().map(|&action| costs[action]).sum();
                assert!(spent <= limit + 1e-9 && (episode.cost() - spent).abs() < 1e-9);
            }
        });
        assert_eq!(allocations.count_total, 0, "{settings:?}");
    }
}

#[test]
fn the_cheaper_of_two_equal_sensors_is_used() {
    let (world, split) = signpost();
    let actions = vec![Action::reading("camera", 'I', 1), Action::reading("laser", 'D', 1)];
    let readings = vec![Readings::Reals(vec![0.0, 1.0, 2.0, 3.0]); 2];
    let world =
        World::new(Repertoire { headings: 1, actions }, 4, world.spots().to_vec(), readings)
            .unwrap();
    for (costs, cheaper) in [(vec![1.0, 3.0], 0), (vec![3.0, 1.0], 1)] {
        let settings = Settings { budget: 2, costs, cost_weight: 0.1, ..small() };
        let agent = fit(&world, &split, &settings).unwrap().agent;
        assert_eq!(agent.commonest_sequence(&world, &split.test).unwrap(), [cheaper]);
    }
}

#[test]
fn bad_costs_are_named() {
    let (world, _) = signpost();
    let forced = Policy::Forced(vec![0, 1, 0]);
    for (settings, message) in [
        (Settings { costs: vec![1.0, -2.0, 1.0], ..small() }, "`left` costs -2"),
        (Settings { costs: vec![f64::NAN; 3], ..small() }, "`image` costs NaN"),
        (Settings { costs: vec![1.0], ..small() }, "one value for each of the 3"),
        (Settings { hard_budget: Some(0.5), ..small() }, "hard_budget is too small for any"),
        (Settings { mean_budget: Some(0.5), ..small() }, "mean_budget is too small for any"),
        (Settings { hard_budget: Some(2.0), policy: forced, ..small() }, "which costs 3"),
        (Settings { cost_weight: -0.1, ..small() }, "cost_weight must be from 0"),
        (Settings { cost_weight: 0.1, keep_best: true, ..small() }, "keep_best cannot"),
    ] {
        let found = settings.check(&world).unwrap_err().to_string();
        assert!(found.contains(message), "{found}");
    }
}
