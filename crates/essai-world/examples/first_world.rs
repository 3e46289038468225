//! Reads a table of patients and the price of each test as a world, and lists what can be bought.

use essai_world::{FeatureError, Features, Layout, Pose, PriceList};

const PATIENTS: &str = "age,sodium,potassium,scan,label\n61,146,4.4,0.8,ill\n35,139,4.1,,well\n";
const PRICES: &str = "feature,cost,group\nage,0,\nsodium,12,blood\npotassium,,blood\nscan,40,\n";

fn main() -> Result<(), FeatureError> {
    let prices = PriceList::read(PRICES.as_bytes())?;
    let world = Features::read(PATIENTS.as_bytes(), &Layout::default(), &prices)?.world;
    let actions = &world.repertoire().actions;
    for action in actions {
        println!("{} reads {} value(s) for {}", action.name, action.width, action.cost);
    }
    assert_eq!((actions[1].width, actions[1].cost), (2, 12.0));
    // The second patient had no scan.
    assert!(world.is_missing(Pose { spot: 1, heading: 0 }, 2));
    Ok(())
}
