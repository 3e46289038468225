use essai_nn::argmax;
use essai_world::{Pose, World};
use rayon::prelude::*;

use crate::agent::Agent;
use crate::error::Error;
use crate::forest::{Branching, Forest, lineage};
use crate::network::Network;

const POSES_PER_TASK: usize = 4096;
const POSES_PER_PASS: usize = 96;

/// What an agent did and answered at each of some poses.
#[derive(Clone, Debug, PartialEq)]
pub struct Evaluation {
    /// The class that it named, by pose.
    pub guesses: Vec<usize>,
    /// How many of them were right.
    pub correct: usize,
    /// The cost of all the actions taken.
    pub cost: f64,
    budget: usize,
    actions: Vec<usize>,
}

impl Evaluation {
    /// The share of right answers.
    pub fn accuracy(&self) -> f64 {
        self.correct as f64 / self.guesses.len() as f64
    }

    /// The actions that it took, by pose.
    pub fn sequences(&self) -> impl Iterator<Item = &[usize]> {
        self.actions.chunks(self.budget)
    }
}

pub(crate) fn check_poses(world: &World, poses: &[Pose]) -> Result<(), Error> {
    let is_valid = !poses.is_empty() && poses.iter().all(|&pose| world.contains(pose));
    if is_valid { Ok(()) } else { Err(Error::Poses) }
}

impl Agent {
    /// Runs an episode from each pose, in the caller's rayon pool.
    pub fn evaluate(&self, world: &World, poses: &[Pose]) -> Result<Evaluation, Error> {
        if (world.repertoire(), world.classes())
            != (self.repertoire(), self.network.blueprint.classes)
        {
            return Err(Error::OtherWorld);
        }
        check_poses(world, poses)?;
        let budget = self.budget();
        let (mut guesses, mut actions) = (vec![0; poses.len()], vec![0; poses.len() * budget]);
        (poses.par_chunks(POSES_PER_TASK))
            .zip(guesses.par_chunks_mut(POSES_PER_TASK))
            .zip(actions.par_chunks_mut(POSES_PER_TASK * budget))
            .for_each(|((poses, guesses), actions)| {
                play(&self.network, world, poses, guesses, actions)
            });
        let correct =
            poses.iter().zip(&guesses).filter(|&(&p, &guess)| world.label(p) == guess).count();
        let cost = actions.iter().map(|&action| self.repertoire().actions[action].cost).sum();
        Ok(Evaluation { guesses, correct, cost, budget, actions })
    }
}

fn play(
    network: &Network<f32>,
    world: &World,
    poses: &[Pose],
    guesses: &mut [usize],
    actions: &mut [usize],
) {
    let (budget, mut forest) = (network.blueprint.budget, Forest::new(network));
    let mut by_leaf = Vec::new();
    for (pass, poses) in poses.chunks(POSES_PER_PASS).enumerate() {
        forest.grow(network, poses.len(), 1, &mut Branching::Draws(argmax), |nodes, out| {
            network.read(world, poses, nodes, out);
        });
        let scores = forest.classify(network);
        by_leaf.clear();
        by_leaf.extend((0..poses.len()).map(|row| argmax(scores.row(row))));
        for (leaf, &guess) in forest.layers[budget].nodes.iter().zip(&by_leaf) {
            let pose = pass * POSES_PER_PASS + leaf.root as usize;
            guesses[pose] = guess;
            let slots = actions[pose * budget..][..budget].iter_mut().rev();
            for (slot, node) in slots.zip(lineage(&forest.layers[..budget], leaf)) {
                *slot = node.action as usize;
            }
        }
    }
}
