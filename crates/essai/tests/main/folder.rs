//! A scratch folder to run the program in.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

/// The workspace's folder.
pub fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap()
}

/// The exit status and the message.
pub type Failure = (i32, String);

pub struct Folder(TempDir);

impl Folder {
    /// One that holds `files`, each a name and its text.
    pub fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(TempDir::new().unwrap());
        files.iter().for_each(|(name, text)| folder.write(name, text));
        folder
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path().join(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path().join(name)).unwrap()
    }

    /// The program with `arguments`, which are split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_essai"));
        command.current_dir(self.path()).env("ESSAI_CACHE", self.path().join("cache"));
        command.args(arguments.split(' '));
        command
    }

    /// What the program prints.
    pub fn essai(&self, arguments: &str) -> Result<String, Failure> {
        let output = self.command(arguments).output().unwrap();
        match output.status.code().unwrap() {
            0 => Ok(String::from_utf8(output.stdout).unwrap()),
            status => Err((status, String::from_utf8(output.stderr).unwrap())),
        }
    }

    /// The object that a single run prints with `--json`.
    pub fn json(&self, arguments: &str) -> Result<Value, Failure> {
        Ok(serde_json::from_str(&self.essai(&format!("{arguments} --json"))?).unwrap())
    }

    pub fn metrics(&self, arguments: &str) -> Result<Value, Failure> {
        Ok(self.json(arguments)?["metrics"].take())
    }
}
