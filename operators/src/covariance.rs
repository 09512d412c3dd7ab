//! The forms of a Gaussian's covariance matrix.

/// The form of a component's covariance matrix.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum, serde::Serialize, serde::Deserialize,
)]
#[non_exhaustive]
pub enum Covariance {
    /// Any matrix
    #[default]
    Full,
    /// A variance for each column, and no correlation
    #[value(alias = "diag")]
    Diagonal,
    /// One variance for all columns
    Spherical,
}
