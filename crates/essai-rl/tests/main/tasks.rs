use std::fs::File;
use std::path::Path;

use essai_mdp::{Model, read};
use essai_rl::{Judge, tasks};

/// Each task, its table's name in Gymnasium, and its start's value at discounts 0.99 and 1.
fn classics() -> [(Model, &'static str, [f64; 2]); 3] {
    [
        (tasks::frozen_lake().unwrap(), "frozenlake8x8.csv", [0.414_640_361_8, 1.0]),
        (tasks::cliff_walking().unwrap(), "cliffwalking.csv", [-12.247_897_700_1, -13.0]),
        (tasks::taxi().unwrap(), "taxi.csv", [6.327_464_314_9, 7.93]),
    ]
}

#[test]
fn the_classic_tasks_have_their_known_values() {
    for (model, name, values) in classics() {
        for (discount, value) in [0.99, 1.0].into_iter().zip(values) {
            let found = model.start_value(Judge::new(&model, discount).unwrap().optimal_values());
            assert!((found - value).abs() < 1e-6, "{name} at {discount}: {found}");
        }
    }
}

#[test]
#[ignore = "needs ../shared/data"]
fn the_classic_tasks_are_gymnasiums_row_for_row() {
    let data = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/data/mdp");
    let open = |name| File::open(data.join(name)).unwrap();
    let expected: serde_json::Value = serde_json::from_reader(open("expected.json")).unwrap();
    for (model, name, _) in classics() {
        let table = read::table(open(name)).unwrap();
        assert_eq!(model.states().count(), table.states().count());
        let starts: Vec<usize> = model.start().map(|(state, _)| state).collect();
        assert_eq!(expected["gymnasium"][name]["start_states"], serde_json::json!(starts));
        for state in 0..model.states().count() {
            assert_eq!(model.choices(state).len(), table.choices(state).len());
            for (ours, theirs) in model.choices(state).zip(table.choices(state)) {
                let numbers = |choice: essai_mdp::Choice| {
                    [&[choice.reward, choice.end], choice.probability].concat()
                };
                let close =
                    numbers(ours).iter().zip(numbers(theirs)).all(|(a, b)| (a - b).abs() < 1e-12);
                assert!(close && ours.next == theirs.next, "{name}, state {state}: {ours:?}");
            }
        }
    }
}
