use essai_mdp::{Model, builtin};
use essai_rl::rand::RngExt;
use essai_rl::{
    Agent, Following, Generator, Judge, Learner, Next, Rule, Sampler, Schedule, Settings, Simulator,
};

use crate::{rng, run, textbook};

#[test]
fn the_sampler_draws_as_the_model_says() {
    let rng = &mut rng(0);
    // Each layout: one outcome, a few in a large model, and any number.
    let shapes = [(9, 1), (10_000, 6), (10_000, 6), (10_000, 7)];
    for (states, most) in shapes.into_iter().chain([(9, 11); 16]) {
        let model = Model::from_fn(states, 2, |_, _, outcomes| {
            let weights: Vec<f64> =
                (0..rng.random_range(1..=most)).map(|_| rng.random::<f64>().powi(3)).collect();
            for weight in &weights {
                match (rng.random_range(0..10), weight / weights.iter().sum::<f64>()) {
                    (9, chance) => outcomes.end(chance),
                    (next, chance) => outcomes.to(next, chance),
                };
            }
            outcomes.reward(1.0);
        });
        let model = model.unwrap().with_start([(2, 1.0), (5, 3.0)]).unwrap();
        let mut sampler = Sampler::new(&model).unwrap();
        let starts = (0..4000).filter(|_| sampler.start(rng) == 5).count();
        assert!(starts.abs_diff(3000) < 130);
        for (state, action) in [(0, 0), (4, 1), (8, 1)] {
            let (choice, mut chances, mut seen) =
                (model.choice(state, action).unwrap(), [0.0; 10], [0.0; 10]);
            choice.next.iter().zip(choice.probability).for_each(|(&y, &p)| chances[y as usize] = p);
            chances[9] = choice.end;
            for _ in 0..20_000 {
                seen[if let Next::State(y) = sampler.step(state, action, rng).1 {
                    y
                } else {
                    9
                }] += 5e-5;
            }
            let near =
                |(seen, p): (&f64, f64)| (seen - p).abs() <= 5.0 * (p / 2e4).sqrt() + p.min(1e-4);
            assert!(seen.iter().zip(chances).all(near), "{seen:?} for {chances:?}");
        }
    }
}

#[test]
fn exploring_starts_are_spread_over_all_states() {
    let model = builtin::forest(4, 0.1).unwrap().with_start([(2, 1.0)]).unwrap();
    let sampler = Sampler::new(&model).unwrap();
    assert!(sampler.clone().with_exploring_starts(1.5).is_err());
    let (mut sampler, rng) = (sampler.with_exploring_starts(0.4).unwrap(), &mut rng(0));
    let mut seen = [0_u32; 4];
    (0..10_000).for_each(|_| seen[sampler.start(rng)] += 1);
    assert!(seen.iter().zip([1000, 1000, 7000, 1000]).all(|(n, mean)| n.abs_diff(mean) < 200));
}

#[test]
fn no_value_is_above_the_samplers_bound() {
    for seed in 0..30 {
        let rng = &mut rng(seed);
        let models = [builtin::garnet(8, 2, 2, rng), builtin::maze(5, 0.2, 0.2, rng)];
        let model = &models[seed as usize % 2].as_ref().unwrap();
        let bound = Sampler::new(model).unwrap().value_bound(0.9).unwrap();
        assert!(
            Judge::new(model, 0.9).unwrap().optimal_values().iter().all(|&v| v <= bound + 1e-6)
        );
    }
}

/// A corridor that keeps its own position and its own clock, and notes every step.
#[derive(Default)]
struct Corridor {
    position: usize,
    clock: usize,
    log: Vec<(usize, usize, f64, Next)>,
}

impl Simulator for Corridor {
    fn states(&self) -> usize {
        5
    }

    fn actions(&self, _: usize) -> usize {
        2
    }

    fn start(&mut self, _: &mut Generator) -> usize {
        (self.position, self.clock) = (0, 0);
        0
    }

    fn step(&mut self, state: usize, action: usize, rng: &mut Generator) -> (f64, Next) {
        assert_eq!(state, self.position);
        (self.position, self.clock) = ((state + 2 * action).saturating_sub(1), self.clock + 1);
        let (reward, next) = match (self.position, self.clock) {
            (5, _) => (1.0, Next::End),
            (position, 8) => (0.0, Next::Cut(position)),
            (position, _) => (rng.random_range(-0.1..0.1), Next::State(position)),
        };
        self.log.push((state, action, reward, next));
        (reward, next)
    }
}

#[test]
fn updates_are_those_of_the_textbook() {
    for agent in [Agent::QLearning, Agent::ExpectedSarsa, Agent::MonteCarlo] {
        let settings = textbook(Settings::new(agent, 0.9, 1_000_000), 0.3, 0.4, 300);
        let learner = run(Corridor::default(), settings, 1);
        let (found, mut q) = (learner.estimate().unwrap().q_values, [[0.0_f64; 2]; 5]);
        let ahead = |q: &[[f64; 2]; 5], next| match next {
            Next::End => 0.0,
            Next::State(y) | Next::Cut(y) if agent == Agent::QLearning => q[y][0].max(q[y][1]),
            Next::State(y) | Next::Cut(y) => 0.6 * q[y][0].max(q[y][1]) + 0.2 * (q[y][0] + q[y][1]),
        };
        let log = learner.into_simulator().log;
        let closes = |step: &(_, _, _, Next)| {
            agent != Agent::MonteCarlo || !matches!(step.3, Next::State(_))
        };
        for part in log.split_inclusive(closes) {
            let mut target = ahead(&q, part[part.len() - 1].3);
            for &(state, action, reward, _) in part.iter().rev() {
                target = reward + 0.9 * target;
                q[state][action] += 0.3 * (target - q[state][action]);
            }
        }
        assert!(
            found.iter().zip(q.as_flattened()).all(|(a, b)| (a - b).abs() < 1e-12),
            "{agent:?}"
        );
    }
}

#[test]
fn a_simulator_with_a_memory_gets_one_episode_at_a_time() {
    let mut settings = Settings::new(Agent::TdLambda, 0.9, 50_000);
    settings.lanes = 8;
    let forwards = Following { simulator: Corridor::default(), policy: |_, _: &mut Generator| 1 };
    let value = run(forwards, settings, 0).estimate().unwrap().values[0];
    assert!((value - 0.9_f64.powi(4)).abs() < 0.01, "{value}");
}

/// Counts the steps of its episodes in its states, and notes the most that were under way.
#[derive(Default)]
struct Clock {
    started: u64,
    finished: u64,
    most: u64,
}

impl Simulator for Clock {
    fn states(&self) -> usize {
        8
    }

    fn actions(&self, _: usize) -> usize {
        1
    }

    fn is_stateless(&self) -> bool {
        true
    }

    fn start(&mut self, _: &mut Generator) -> usize {
        self.started += 1;
        self.most = self.most.max(self.started - self.finished);
        assert!(self.started - self.finished <= 1 + self.finished / 20);
        0
    }

    fn step(&mut self, state: usize, _: usize, rng: &mut Generator) -> (f64, Next) {
        assert!(state < 7, "the time limit was missed");
        let ends = rng.random_bool(0.1);
        self.finished += u64::from(ends || state == 6);
        (1.0, if ends { Next::End } else { Next::State(state + 1) })
    }
}

#[test]
fn lanes_open_as_episodes_stop_and_each_keeps_its_time_limit() {
    let mut settings = Settings::new(Agent::Sarsa, 0.9, 30_000);
    (settings.lanes, settings.time_limit) = (64, Some(7));
    let learner = run(Clock::default(), settings, 0);
    let (totals, clock) = (learner.totals(), learner.into_simulator());
    assert_eq!((clock.most, clock.finished), (64, totals.episodes));
    let cut = 1.0 - totals.ended as f64 / totals.episodes as f64;
    assert!((cut - 0.9_f64.powi(7)).abs() < 0.03, "{cut}");
}

#[derive(Clone, Copy)]
struct Faulty {
    states: usize,
    actions: usize,
    start: usize,
    step: (f64, Next),
}

impl Simulator for Faulty {
    fn states(&self) -> usize {
        self.states
    }

    fn actions(&self, _: usize) -> usize {
        self.actions
    }

    fn start(&mut self, _: &mut Generator) -> usize {
        self.start
    }

    fn step(&mut self, _: usize, _: usize, _: &mut Generator) -> (f64, Next) {
        self.step
    }
}

const SOUND: Faulty = Faulty { states: 2, actions: 1, start: 0, step: (0.0, Next::End) };

#[track_caller]
fn assert_refused(simulator: Faulty, settings: Settings, words: &str) {
    let ran = Learner::new(simulator, settings, &mut rng(0)).and_then(|mut learner| learner.run());
    let message = ran.unwrap_err().to_string();
    assert!(message.contains(words), "{message}");
}

#[test]
fn a_faulty_simulator_is_an_error_for_every_agent() {
    for agent in Agent::ALL {
        let mut settings = Settings::new(agent, 0.9, 100);
        settings.initial = Some(0.0);
        run(SOUND, settings, 0).estimate().unwrap();
        for (simulator, words) in [
            (Faulty { states: 0, ..SOUND }, "needs from 1 to"),
            (Faulty { actions: usize::MAX, ..SOUND }, "needs from 1 to"),
            (Faulty { actions: 0, ..SOUND }, "state 0 offers no action"),
            (Faulty { start: 2, ..SOUND }, "went to state 2, but its states run from 0 to 1"),
            (Faulty { step: (0.0, Next::Cut(2)), ..SOUND }, "went to state 2"),
            (Faulty { step: (f64::NAN, Next::End), ..SOUND }, "action 0 in state 0 paid NaN"),
        ] {
            assert_refused(simulator, settings, words);
        }
    }
}

#[test]
fn a_model_with_too_large_a_reward_is_refused() {
    let model = Model::from_fn(1, 1, |_, _, outcomes| _ = outcomes.reward(1e19).end(1.0)).unwrap();
    assert!(Sampler::new(&model).unwrap_err().to_string().contains("action 0 in state 0 paid"));
}

#[test]
fn bad_settings_are_named() {
    let refused = |agent, change: fn(&mut Settings), words| {
        let mut settings = Settings::new(agent, 0.9, 100);
        change(&mut settings);
        assert_refused(SOUND, settings, words);
    };
    refused(Agent::RMax, |_| {}, "set `initial`");
    refused(Agent::Sarsa, |it| it.discount = f64::NAN, "discount must be from 0 to 1, got NaN");
    refused(Agent::Sarsa, |it| it.steps = 0, "steps must be");
    refused(Agent::Sarsa, |it| it.lanes = 65, "lanes must be from 1 to 64");
    refused(Agent::Sarsa, |it| it.time_limit = Some(0), "time_limit must be");
    refused(Agent::Sarsa, |it| it.alpha = Schedule::Linear(0.5, 1.5), "alpha must be");
    refused(Agent::Sarsa, |it| it.rule = Rule::Softmax(Schedule::Geometric(0.0, 1.0)), "geometric");
    refused(Agent::Reinforce, |it| it.rule = Rule::Ucb(Schedule::Constant(1.0)), "for an actor");
}
