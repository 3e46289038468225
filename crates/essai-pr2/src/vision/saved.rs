//! An extractor as bytes: a safetensors file whose description names the kind.

use std::sync::Arc;

use essai_nn::{Params, WeightFile};

use super::cnn::Cnn;
use super::extractor::Kind;
use super::{Extractor, VisionError, sha256};

const FORMAT: &str = "essai-vision-";
const VERSION: &str = "1";

impl Extractor {
    /// One line that names the format and the kind, with its size or the hash of its weights.
    pub(super) fn description(&self) -> String {
        let kind = match &self.0 {
            Kind::Pixels { width, height } => format!("pixels {width} {height}"),
            Kind::ResNet { sha256, .. } => format!("resnet18 {sha256}"),
            Kind::Cnn(_) => "cnn".to_owned(),
        };
        format!("{FORMAT}{VERSION} {kind}")
    }

    /// A versioned form to store. It holds a trained network's weights (400 kB), but only the hash
    /// of a ResNet-18's. Equal bytes mean equal features, so they can also key a cache.
    pub fn to_bytes(&self) -> Vec<u8> {
        let params = match &self.0 {
            Kind::Cnn(cnn) => &cnn.params,
            _ => &Params::new(),
        };
        params.to_safetensors(&self.description()).expect("the tensors fit their shapes")
    }

    /// Reads what [`Self::to_bytes`] wrote. A ResNet-18 needs the very `weights` that it was made
    /// from, and without any answers [`VisionError::NeedsWeights`]; other kinds ignore them.
    pub fn from_bytes(bytes: &[u8], weights: Option<&[u8]>) -> Result<Self, VisionError> {
        let damaged = |error: essai_nn::FileError| VisionError::Saved(error.to_string());
        let unknown = || VisionError::Saved("the file describes no known kind".into());
        let file = WeightFile::parse(bytes).map_err(damaged)?;
        let text = file.description().and_then(|text| text.strip_prefix(FORMAT));
        match text.ok_or_else(unknown)?.split(' ').collect::<Vec<_>>()[..] {
            [VERSION, "pixels", width, height] => match (width.parse(), height.parse()) {
                (Ok(width), Ok(height)) => Self::pixels(width, height),
                _ => Err(unknown()),
            },
            [VERSION, "resnet18", expected] => {
                let expected = expected.to_owned();
                let Some(weights) = weights else {
                    return Err(VisionError::NeedsWeights { sha256: expected });
                };
                match sha256(weights) {
                    found if found == expected => Self::resnet18(weights),
                    found => Err(VisionError::OtherWeights { expected, found }),
                }
            }
            [VERSION, "cnn"] => Ok(Self(Kind::Cnn(Arc::new(Cnn::load(&file).map_err(damaged)?)))),
            [version, ..] if version != VERSION => Err(VisionError::Saved(format!(
                "they are in format {version}, and this release reads format {VERSION}"
            ))),
            _ => Err(unknown()),
        }
    }
}
