use essai_mdp::{Model, Policy, builtin};
use essai_rl::rand::RngExt;
use essai_rl::{Agent, Judge, Learner, Rule, Sampler, Schedule, Settings, tasks};

use crate::{learn, loss, rng, textbook};

fn controllers() -> impl Iterator<Item = Agent> {
    Agent::ALL.into_iter().filter(|agent| !agent.evaluates())
}

/// States offer different actions, episodes may end, and the numbers are costs of any size.
fn ragged(seed: u64, scale: f64) -> Model {
    let rng = &mut rng(seed);
    let model = Model::from_fn(12, 10, |_, action, outcomes| {
        if action == 3 || rng.random_bool(0.4) {
            outcomes.reward(scale * rng.random_range(-1.0..2.0)).end(0.04);
            (0..6).for_each(|_| _ = outcomes.to(rng.random_range(0..12), 0.16));
        }
    });
    model.unwrap().with_costs()
}

fn random_values(model: &Model, discount: f64) -> Vec<f64> {
    let chain = model.under(&Policy::uniform(model)).unwrap();
    Judge::new(&chain, discount).unwrap().optimal_values().to_vec()
}

#[test]
fn defaults_learn_whatever_the_unit_of_the_rewards() {
    for (seed, scale) in [(0, 1e-9), (1, 1.0), (2, 1e9)] {
        let model = ragged(seed, scale);
        let best = model.start_value(Judge::new(&model, 0.8).unwrap().optimal_values());
        let gap = model.start_value(&random_values(&model, 0.8)) - best;
        for agent in controllers() {
            let loss = loss(&model, Settings::new(agent, 0.8, 100_000), seed);
            assert!(loss < 0.04 * gap, "{agent:?} at scale {scale} loses {}", loss / gap);
        }
    }
}

#[test]
fn every_controller_learns_the_taxi() {
    let taxi = tasks::taxi().unwrap();
    for agent in controllers() {
        let steps = match agent {
            Agent::MonteCarlo | Agent::Reinforce | Agent::ActorCritic => 4_000_000,
            Agent::DynaQ | Agent::PrioritisedSweeping | Agent::RMax => 100_000,
            _ => 1_000_000,
        };
        // The optimum is 6.33.
        let loss = loss(&taxi, Settings::new(agent, 0.99, steps), 0);
        assert!(loss < if agent == Agent::MonteCarlo { 1.0 } else { 0.3 }, "{agent:?}: {loss}");
    }
}

#[test]
fn softmax_and_ucb_learn_the_chain_walk() {
    let model = builtin::chain(&[0.0, 1.0, 1.0, 0.0], 0.1).unwrap();
    for rule in [Rule::Softmax(Schedule::Linear(1.0, 5.0)), Rule::Ucb(Schedule::Constant(3.0))] {
        let mut settings = Settings::new(Agent::QLearning, 0.9, 100_000);
        settings.rule = rule;
        let learnt = learn(&model, settings, 0).estimate().unwrap();
        assert_eq!(learnt.policy, [1, 1, 0, 0]);
        let mut pairs = learnt.values.iter().zip([8.1, 9.1, 9.1, 8.1]);
        assert!(pairs.all(|(found, exact)| (found - exact).abs() < 0.1), "{:?}", learnt.values);
    }
}

#[test]
fn evaluators_find_the_exact_values() {
    let model = ragged(3, 1.0);
    let exact = random_values(&model, 0.8);
    for agent in Agent::ALL.into_iter().filter(|agent| agent.evaluates()) {
        let learnt = learn(&model, Settings::new(agent, 0.8, 500_000), 0).estimate().unwrap();
        assert!(learnt.policy.is_empty() && learnt.values.len() == exact.len());
        // The costs were paid as negative rewards.
        assert!(learnt.values.iter().zip(&exact).all(|(a, b)| (a + b).abs() < 0.04), "{agent:?}");
    }
}

#[test]
fn a_time_limit_is_not_an_end() {
    let annuity =
        Model::from_fn(1, 1, |_, _, outcomes| _ = outcomes.reward(1.0).to(0, 1.0)).unwrap();
    for agent in Agent::ALL {
        let mut settings = Settings::new(agent, 0.9, 20_000);
        (settings.time_limit, settings.initial) = (Some(3), Some(0.0));
        (settings.alpha, settings.alpha_decay) = (Schedule::Constant(0.5), 0.0);
        let learner = learn(&annuity, settings, 0);
        let value = learner.estimate().unwrap().values[0];
        assert!((value - 10.0).abs() < 1e-3, "{agent:?}: {value}");
        let totals = learner.totals();
        assert_eq!((totals.steps, totals.episodes, totals.reward), (20_000, 6666, 20_000.0));
    }
}

#[test]
fn q_learning_takes_the_edge_of_the_cliff_and_sarsa_does_not() {
    let cliff = tasks::cliff_walking().unwrap();
    for seed in 0..5 {
        let [bold, wary] = [Agent::QLearning, Agent::Sarsa].map(|agent| {
            let settings = textbook(Settings::new(agent, 1.0, 10_000_000), 0.1, 0.1, 3000);
            (loss(&cliff, settings, seed), learn(&cliff, settings, seed).totals().reward)
        });
        // One row further from the edge is two steps longer.
        assert!(bold.0 == 0.0 && (1.99..4.01).contains(&wary.0), "{bold:?} {wary:?}");
        assert!(wary.1 > 0.7 * bold.1, "{bold:?} {wary:?}");
    }
}

#[test]
fn pauses_change_nothing_and_every_step_is_taken() {
    let model = ragged(4, 1.0);
    for agent in Agent::ALL {
        let mut settings = Settings::new(agent, 0.9, 10_007);
        settings.lanes = 5;
        let mut paused =
            Learner::new(Sampler::new(&model).unwrap(), settings, &mut rng(9)).unwrap();
        for share in [0.013, 0.5, 0.5, 0.77, 2.0] {
            paused.run_until(share).unwrap();
            paused.estimate().unwrap();
        }
        let straight = learn(&model, settings, 9);
        assert_eq!(paused.estimate().unwrap(), straight.estimate().unwrap(), "{agent:?}");
        assert_eq!((paused.totals(), paused.totals().steps), (straight.totals(), 10_007));
        if agent != Agent::DynaQ {
            assert_eq!(paused.estimate().unwrap().updates.iter().sum::<f64>(), 10_007.0);
        }
    }
}

#[test]
fn a_model_too_large_for_the_caches_is_learnt_alike() {
    let model = builtin::garnet(7000, 3, 2, &mut rng(0)).unwrap();
    for agent in [Agent::QLearning, Agent::CertaintyEquivalence, Agent::RMax] {
        // Acting at random loses about 0.5.
        let loss = loss(&model, Settings::new(agent, 0.5, 600_000), 0);
        assert!(loss < 0.05, "{agent:?}: {loss}");
    }
}

#[test]
fn the_judge_knows_a_policy_that_never_ends_from_a_loop_that_is_never_reached() {
    let cliff = tasks::cliff_walking().unwrap();
    let mut policy = [0; 48];
    let judge = Judge::new(&cliff, 1.0).unwrap();
    assert_eq!(judge.judge(&policy).unwrap().loss, f64::INFINITY);
    let stuck = Judge::new(&cliff, 0.9).unwrap().judge(&policy).unwrap();
    assert!(
        (stuck.value + 10.0).abs() < 1e-6 && (stuck.loss - 10.0 * 0.9_f64.powi(13)).abs() < 1e-6
    );
    policy[12..23].fill(1);
    (policy[23], policy[35]) = (2, 2);
    assert!((judge.judge(&policy).unwrap().loss - 2.0).abs() < 1e-6);
    assert!(judge.judge(&[7; 48]).is_err() && judge.judge(&[]).is_err());
}

#[test]
fn a_discount_just_below_one_leads_out_of_a_free_loop() {
    let lake = tasks::frozen_lake().unwrap();
    assert!(lake.has_free_loop() && !tasks::taxi().unwrap().has_free_loop());
    // A goal that absorbs is no choice.
    let ruin = Model::from_fn(3, 2, |x, a, outcomes| _ = outcomes.to((x + a + 1).min(2), 1.0));
    assert!(!ruin.unwrap().has_free_loop());
    let learner = learn(&lake, Settings::new(Agent::QLearning, 0.998, 2_000_000), 0);
    let policy = learner.estimate().unwrap().policy;
    assert!(Judge::new(&lake, 1.0).unwrap().judge(&policy).unwrap().loss < 0.1);
}
