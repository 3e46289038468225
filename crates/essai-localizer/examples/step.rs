//! Loads a saved agent and steps it through maze A, as a robot's own program would.
//!
//! ```text
//! cargo run --release -p essai -- localize maze-a --out trained
//! cargo run --release -p essai-localizer --example step trained/agent.safetensors
//! ```

use essai_localizer::Agent;
use essai_localizer::essai_world::Maze;

/// The robot's camera: red, green and blue along ten rays over 120°, leftmost first.
fn photograph(maze: &Maze, position: [f64; 2], degrees: f64) -> Vec<f32> {
    let ray = |k: u8| {
        let (sin, cos) = (degrees + 54.0 - 12.0 * f64::from(k)).to_radians().sin_cos();
        maze.cast(position, [cos, -sin])
    };
    (0..10).filter_map(ray).flat_map(|hit| hit.colour.map(f32::from)).collect()
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::args_os().nth(1).ok_or("give the path of a saved agent")?;
    let agent = Agent::from_bytes(&std::fs::read(path)?)?;
    let maze = Maze::built_in("maze-a").ok_or("no such maze")?;

    // This point is in cell 5.
    let (position, mut degrees) = ([15.6, 14.6], 0.0);
    let mut episode = agent.episode();
    while let Some(index) = episode.next_action() {
        let action = &agent.repertoire().actions[index];
        degrees += 45.0 * f64::from(action.turn);
        episode.observe(&if action.reads() {
            photograph(&maze, position, degrees)
        } else {
            vec![]
        })?;
        let cell = episode.guess();
        println!("{:6} -> cell {cell:2}, {:.0}% sure", action.name, 100.0 * episode.belief()[cell]);
    }
    Ok(())
}
