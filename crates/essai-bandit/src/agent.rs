use rand::Rng;

use crate::draw::Single;
use crate::error::{Error, LARGE, check, check_count};
use crate::learner::Learner;
use crate::{MAX_ARMS, Policy, Rewards};

/// One agent, which chooses and learns one step at a time. Arms count from 0.
#[derive(Clone, Debug)]
pub struct Agent(Learner<f64>);

impl Agent {
    /// An agent that has seen nothing yet.
    pub fn new(policy: Policy, arms: usize, rewards: Rewards) -> Result<Self, Error> {
        policy.check()?;
        rewards.check()?;
        check_count("the number of arms", arms, 2..=MAX_ARMS)?;
        Ok(Self(Learner::new(policy, arms, rewards, 0.0)))
    }

    /// The arm to pull next.
    pub fn choose<G: Rng + ?Sized>(&mut self, rng: &mut G) -> usize {
        self.0.choose(&mut Single(rng));
        self.0.chosen.iter().position(|&mark| mark > 0.0).unwrap_or(0)
    }

    /// Learns that `arm` paid `reward`. It need not be the arm that the agent chose.
    ///
    /// An unknown arm, or a reward that the policy cannot take, is refused and changes nothing.
    pub fn learn(&mut self, arm: usize, reward: f64) -> Result<(), Error> {
        check_count("the arm", arm, 0..=self.0.arms.len() - 1)?;
        let bounded = self.0.policy.models_rewards() && self.0.rewards == Rewards::Unit;
        check("the reward", reward, if bounded { 0.0..=1.0 } else { -LARGE..=LARGE })?;
        self.0.chosen.fill(0.0);
        self.0.chosen[arm] = 1.0;
        self.0.learn(reward);
        Ok(())
    }

    /// `N`: the pulls of `arm` that the agent remembers, after any discount, window or restart.
    pub fn count(&self, arm: usize) -> f64 {
        self.0.arms.get(arm).map_or(0.0, |arm| arm.count)
    }

    /// `S / N`: the mean reward of those pulls, if there are any.
    pub fn mean(&self, arm: usize) -> Option<f64> {
        self.0.arms.get(arm).filter(|arm| arm.count > 0.0).map(|arm| arm.sum / arm.count)
    }
}
