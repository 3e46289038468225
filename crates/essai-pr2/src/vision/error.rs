use essai_nn::FileError;

/// Why an [`Extractor`](super::Extractor) could not be made.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum VisionError {
    /// The size asked of plain pixels is out of bounds.
    #[error("each side of a downscaled image must be 1 to {limit} pixels, got {width} x {height}")]
    Size {
        /// The width asked for.
        width: u32,
        /// The height asked for.
        height: u32,
        /// The longest side allowed.
        limit: u32,
    },
    /// The bytes are a file that is often mistaken for the weights.
    #[error("this is {0}, not the weights of a ResNet-18 as safetensors")]
    NotWeights(&'static str),
    /// The file is cut short, damaged, or made for another network.
    #[error("the file is cut short or does not hold a ResNet-18: {0}")]
    Weights(FileError),
    /// A saved ResNet-18 was opened without its weights.
    #[error("the image features need the ResNet-18 weights whose SHA-256 is {sha256}")]
    NeedsWeights {
        /// The hash of the weight file, in hexadecimal.
        sha256: String,
    },
    /// A saved ResNet-18 was opened with other weights than its own.
    #[error(
        "the image features were made with the ResNet-18 weights whose SHA-256 is {expected}, \
         but these have {found}"
    )]
    OtherWeights {
        /// The hash that was saved.
        expected: String,
        /// The hash of the file given.
        found: String,
    },
    /// A saved extractor is damaged, or comes from a later release.
    #[error("cannot read the saved image features: {0}")]
    Saved(String),
    /// The images or settings do not allow training.
    #[error("cannot train on the images: {0}")]
    Training(String),
    /// The caller stopped the training.
    #[error("cancelled")]
    Cancelled,
}
