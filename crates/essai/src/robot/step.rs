//! `essai step`: a saved agent that a robot's own node drives, over JSON lines.

use std::error::Error;
use std::f32::consts::TAU;
use std::fs;
use std::io::{self, BufRead, Read, Write};
use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use essai_cli::clap::{Arg, ArgMatches, Command, value_parser};
use essai_localizer::Episode;
use essai_pr2::recording::{BaseScan, CompressedImage, Header, LaserScan, RawImage};
use essai_pr2::task::{Protocol, Rig, Sweep};
use essai_pr2::vision::RgbImage;
use serde::Deserialize;
use serde_json::{Value, json};

use super::saved::Saved;
use crate::features::rows::{self, Row};
use crate::hub;

/// Room for a raw 4K colour image in base 64.
const MAX_LINE: u64 = 64 << 20;
/// Opening brackets in a line. The parser recurses at each, and a whole ROS message has a handful.
const MAX_BRACKETS: usize = 100;

pub(crate) fn step_command() -> Command {
    let path = |name: &'static str, help: &'static str| {
        Arg::new(name).help(help).value_parser(value_parser!(PathBuf))
    };
    Command::new("step")
        .about("Let a robot's node, or any program, drive a saved agent, over JSON lines on stdin and stdout")
        .arg(path("AGENT", "The file that `localize` or `features` saved").required(true))
        .arg(
            path("image-weights", "ResNet-18's model.safetensors, if the agent uses it")
                .long("image-weights")
                .value_name("FILE"),
        )
}

pub(crate) fn step(matches: &ArgMatches) -> Result<u8, String> {
    let read = |path: &PathBuf| {
        fs::read(path).map_err(|why| format!("cannot read {}: {why}", path.display()))
    };
    let weights = || match matches.get_one::<PathBuf>("image-weights") {
        Some(path) => read(path),
        None => read(&hub::resnet18_weights(&|| false).map_err(|why| why.reason().to_owned())?),
    };
    let path: &PathBuf = matches.get_one("AGENT").ok_or("no agent is named")?;
    let saved = Saved::from_bytes(&read(path)?, weights)
        .map_err(|why| format!("{}: {why}", path.display()))?;
    match converse(&saved, io::stdin().lock(), io::stdout().lock()) {
        Err(why) if why.kind() != io::ErrorKind::BrokenPipe => Err(why.to_string()),
        _ => Ok(0),
    }
}

/// One line from the node.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Reply {
    scan: Option<Scan>,
    image: Option<Image>,
    reading: Option<Vec<f32>>,
    row: Option<Row>,
    #[serde(default)]
    restart: bool,
}

/// The fields of a `sensor_msgs/LaserScan` that matter.
#[derive(Deserialize)]
struct Scan {
    angle_min: f32,
    angle_increment: f32,
    range_min: Option<f32>,
    range_max: Option<f32>,
    ranges: Vec<Option<f32>>,
}

/// Those of a `sensor_msgs/Image`, or only the `data` of a JPEG or PNG, in base 64.
#[derive(Deserialize)]
struct Image {
    data: String,
    encoding: Option<String>,
    #[serde(default)]
    width: u32,
    #[serde(default)]
    height: u32,
    #[serde(default)]
    step: u32,
    #[serde(default)]
    is_bigendian: u8,
}

/// Writes one line at the start, and one for each line read.
fn converse(saved: &Saved, mut input: impl BufRead, mut output: impl Write) -> io::Result<()> {
    let mut query = Query::new(saved);
    let (mut line, mut said) = (Vec::new(), query.advance());
    loop {
        writeln!(output, "{said}")?;
        output.flush()?;
        line.clear();
        while line.trim_ascii().is_empty() {
            line.clear();
            match input.by_ref().take(MAX_LINE).read_until(b'\n', &mut line)? as u64 {
                0 => return Ok(()),
                MAX_LINE => return Err(io::Error::other("a line passes the limit of 64 MiB")),
                _ => {}
            }
        }
        let heard = query.hear(&String::from_utf8_lossy(&line));
        said = query.advance();
        if let Err(why) = heard {
            said["error"] = why.to_string().into();
        }
    }
}

struct Query<'a> {
    saved: &'a Saved,
    episode: Episode<'a>,
    actions: Vec<usize>,
    heading: u32,
    /// What a driving robot's actions have given in this query: its one scan, and its one image.
    held: Vec<Option<Vec<f32>>>,
}

impl<'a> Query<'a> {
    fn new(saved: &'a Saved) -> Self {
        let (episode, held) =
            (saved.agent.episode(), vec![None; saved.agent.repertoire().actions.len()]);
        Self {
            saved,
            episode,
            actions: Vec::new(),
            heading: saved.rig.as_ref().map_or(0, Rig::start),
            held,
        }
    }

    fn drives(&self) -> bool {
        self.saved.rig.as_ref().is_some_and(|rig| rig.protocol == Protocol::Drive)
    }

    /// Takes the actions that need nothing of the robot, and says what it should do next. After
    /// the last action it gives the answer too, and starts the next query.
    fn advance(&mut self) -> Value {
        let repertoire = self.saved.agent.repertoire();
        while let Some(index) = self.episode.next_action() {
            let action = &repertoire.actions[index];
            let held = self.held[index]
                .as_ref()
                .map(|all| all.chunks(action.width).cycle().nth(self.heading as usize));
            let reading = if action.reads() {
                held.flatten().map(Vec::from)
            } else {
                self.drives().then(Vec::new)
            };
            if reading.is_some_and(|reading| self.take(index, &reading).is_ok()) {
                continue;
            }
            return match action.turn {
                0 => json!({ "action": action.name }),
                turn => {
                    json!({ "action": action.name, "degrees": 360.0 * f64::from(turn) / f64::from(repertoire.headings) })
                }
            };
        }
        let answer = json!(self.saved.answer(&mut self.episode, &self.actions));
        *self = Self::new(self.saved);
        let mut said = self.advance();
        said["answer"] = answer;
        said
    }

    fn take(&mut self, action: usize, reading: &[f32]) -> Result<(), essai_localizer::Error> {
        self.episode.observe(reading)?;
        self.heading = self.saved.agent.repertoire().turned(self.heading, action);
        self.actions.push(action);
        Ok(())
    }

    fn hear(&mut self, line: &str) -> Result<(), Box<dyn Error>> {
        if line.bytes().filter(|byte| matches!(byte, b'[' | b'{')).count() > MAX_BRACKETS {
            return Err(format!("a line may hold at most {MAX_BRACKETS} lists and objects").into());
        }
        // Python writes `Infinity` and `NaN`, which JSON5 has and JSON lacks.
        let reply: Reply = json5::from_str(line)?;
        let Some(index) = self.episode.next_action().filter(|_| !reply.restart) else {
            *self = Self::new(self.saved);
            return Ok(());
        };
        let (action, saved) = (&self.saved.agent.repertoire().actions[index], self.saved);
        if let (Some(row), Some(glossary)) = (&reply.row, &saved.glossary) {
            match rows::reading(&glossary.actions[index], row)? {
                Some(reading) => self.take(index, &reading)?,
                None => self.episode.rule_out(index),
            }
            return Ok(());
        }
        let values = match (&*action.name, reply, &saved.rig, &saved.extractor) {
            ("laser", Reply { scan: Some(scan), .. }, Some(rig), _) => scan.bins(rig)?,
            ("image", Reply { image: Some(image), .. }, _, Some(extractor)) => {
                extractor.features(&image.decode()?)
            }
            (name, _, Some(_), _) if action.reads() => {
                return Err(format!(
                    "expected `{}`",
                    if name == "laser" { "scan" } else { "image" }
                )
                .into());
            }
            (_, Reply { reading, scan: None, image: None, .. }, ..) => reading.unwrap_or_default(),
            _ => {
                return Err(if action.reads() {
                    "expected `reading`"
                } else {
                    "expected `{}`, once the robot has turned"
                }
                .into());
            }
        };
        if self.drives() {
            self.held[index] = Some(values);
            return Ok(());
        }
        Ok(self.take(index, &values)?)
    }
}

impl Scan {
    fn bins(self, rig: &Rig) -> Result<Vec<f32>, Box<dyn Error>> {
        if self.angle_increment.abs() * self.ranges.len() as f32 > 2.0 * TAU {
            return Err("the beams go round more than twice; angles are in radians".into());
        }
        let scan = LaserScan {
            header: Header::default(),
            angle_min: self.angle_min,
            angle_increment: self.angle_increment,
            range_min: self.range_min.unwrap_or(0.0),
            range_max: self.range_max.unwrap_or(0.0),
            ranges: self.ranges.iter().map(|range| range.unwrap_or(f32::INFINITY)).collect(),
        };
        let sweep =
            BaseScan::new(&scan, &rig.mount.into()).as_ref().map(Sweep::from).unwrap_or_default();
        let laser = rig.laser.filter(|laser| laser.is_covered_by(&sweep));
        Ok(laser
            .ok_or("the scan has no reading, or does not cover the field of view that the agent was trained with")?
            .read(&sweep))
    }
}

impl Image {
    fn decode(self) -> Result<RgbImage, Box<dyn Error>> {
        let (header, data) = (Header::default(), &BASE64_STANDARD.decode(&self.data)?);
        let Self { width, height, step, .. } = self;
        Ok(match self.encoding.as_deref() {
            Some(encoding) => RawImage {
                header,
                width,
                height,
                encoding,
                big_endian: self.is_bigendian != 0,
                step,
                data,
            }
            .decode()?,
            None => CompressedImage { header, format: "", data }.decode()?,
        }
        .into_rgb8())
    }
}
