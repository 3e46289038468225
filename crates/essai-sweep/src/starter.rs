//! The commented config that `essai new` prints.

use crate::{Key, Kind, Type};

const WIDTH: usize = 98;

impl Kind {
    /// A config that runs as it is, and lists every key with its help and default.
    pub fn starter(&self) -> String {
        let own: toml::Table = self.starter.parse().expect("STARTER must be TOML");
        let part = |name: &str| own.get(name).and_then(toml::Value::as_table).cloned();
        let (params, grid) = (part("params").unwrap_or_default(), part("grid").unwrap_or_default());
        let mut lines = vec![
            format!("kind = {}", toml::Value::from(self.name())),
            format!("description = {}", toml::Value::from(self.about())),
            format!(
                "seeds = {} # a count, or a list of seeds",
                own.get("seeds").map_or("3".to_owned(), ToString::to_string)
            ),
            String::new(),
            "# Fixed for every run. A path is relative to this file.".to_owned(),
            "[params]".to_owned(),
        ];
        for key in self.keys() {
            lines.push(String::new());
            lines.extend(comment(&key.describe()));
            let default = toml::Value::try_from(&key.default).ok();
            lines.push(match (params.get(&key.name), default) {
                (Some(value), _) => format!("{} = {value}", key.name),
                (None, Some(value)) => format!("# {} = {value}", key.name),
                (None, None) => format!("# {} = \"none\"", key.name),
            });
        }
        lines.extend(["", "# Every combination is run.", "[grid]"].map(str::to_owned));
        lines.extend(grid.iter().map(|(name, values)| format!("{name} = {values}")));
        let cases = ["", "# Named variants, each crossed with the grid.", "# [[case]]"];
        lines.extend(cases.map(str::to_owned));
        lines.push("# name = \"mine\"\n".to_owned());
        lines.join("\n")
    }
}

impl Key {
    /// Its help, followed by what it accepts.
    pub fn describe(&self) -> String {
        let accepts = match &self.accepts {
            Type::Optional(inner) => inner,
            other => other,
        };
        let explained = |(name, help): &(String, String)| match help.trim_end_matches('.') {
            "" => name.clone(),
            help => format!("{name} ({help})"),
        };
        let accepts = match accepts {
            Type::Bool | Type::Text | Type::Input | Type::Any => return self.help.clone(),
            Type::Choice(choices) => {
                format!("one of {}", choices.iter().map(explained).collect::<Vec<_>>().join(", "))
            }
            other => other.to_string(),
        };
        format!("{} Takes {accepts}.", self.help).trim_start().to_owned()
    }

    /// Its default, unless it has none to speak of.
    pub fn default_text(&self) -> Option<String> {
        Some(crate::value_text(&self.default)).filter(|text| !text.is_empty())
    }
}

fn comment(text: &str) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        match lines.last_mut() {
            Some(line) if line.len() + word.len() < WIDTH => *line += &format!(" {word}"),
            _ => lines.push(format!("# {word}")),
        }
    }
    lines
}
