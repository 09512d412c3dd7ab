//! Kernels, bandwidths, and the estimators `density`, `mixture` and `classify`.

use super::*;

fn bandwidth() {
    implements!(Bandwidth: Clone + Debug + Default);
    implements!(Bandwidth: PartialEq + FromStr<Err = String> + Display + AutoTraits);
    let _ = [Bandwidth::Scott, Bandwidth::Silverman, Bandwidth::Likelihood, Bandwidth::SheatherJones];
    let _: fn(Vec<f64>) -> Bandwidth = Bandwidth::Fixed;
}

fn classify() {
    implements!(Classify: Debug + Estimator<Params = ClassifyParams> + AutoTraits);
}

fn classify_params(value: ClassifyParams) {
    implements!(ClassifyParams: Clone + Debug + Default + Args + AutoTraits);
    let _: String = value.label;
    let _: Method = value.method;
    let _: Vec<String> = value.discrete;
    let _: Option<Kernel> = value.kernel;
    let _: Option<Bandwidth> = value.bandwidth;
    let _: Option<usize> = value.neighbors;
    let _: Option<f64> = value.span;
    let _: Option<f64> = value.shrink;
    let _: Option<Components> = value.components;
    let _: Option<Covariance> = value.covariance;
    let _: bool = value.converge;
    let _: Priors = value.priors;
    let _: f64 = value.min_probability;
    let _: bool = value.probabilities;
    let _: Vec<String> = value.classes;
}

fn method() {
    implements!(Method: Clone + Copy + Debug + Default + PartialEq + Eq + ValueEnum + AutoTraits);
    let _ = [Method::Kde, Method::NaiveBayes, Method::Knn, Method::Mixture, Method::Logistic];
}

fn priors() {
    implements!(Priors: Clone + Debug + Default);
    implements!(Priors: PartialEq + FromStr<Err = &'static str> + Display + AutoTraits);
    let _ = [Priors::Window, Priors::Equal];
    let _: fn(Vec<(String, f64)>) -> Priors = Priors::Given;
}

fn density() {
    implements!(Density: Debug + Estimator<Params = DensityParams> + AutoTraits);
}

fn density_params(value: DensityParams) {
    implements!(DensityParams: Clone + Debug + Default + Args + AutoTraits);
    let _: Kernel = value.kernel;
    let _: Bandwidth = value.bandwidth;
    let _: f64 = value.tolerance;
    let _: Option<Grid> = value.grid;
    let _: bool = value.explain;
    let _: Domains = value.domains;
}

fn domains(value: Domains) {
    implements!(Domains: Clone + Debug + Default + Args + AutoTraits);
    let _: Vec<String> = value.bounds;
    let _: Vec<String> = value.circular;
}

fn grid() {
    implements!(Grid: Clone + Debug + PartialEq + FromStr<Err = String> + AutoTraits);
}

fn components() {
    implements!(Components: Clone + Copy + Debug + Default);
    implements!(Components: PartialEq + Eq + FromStr<Err = &'static str> + Display + AutoTraits);
    let _ = Components::Auto;
    let _: fn(usize) -> Components = Components::Fixed;
}

fn covariance() {
    implements!(Covariance: Clone + Copy + Debug + Default + PartialEq);
    implements!(Covariance: Eq + ValueEnum + Serialize + DeserializeOwned + AutoTraits);
    let _ = [Covariance::Full, Covariance::Diagonal, Covariance::Spherical];
}

fn mixture() {
    implements!(Mixture: Debug + Estimator<Params = MixtureParams> + AutoTraits);
}

fn mixture_params(value: MixtureParams) {
    implements!(MixtureParams: Clone + Debug + Args + Default + AutoTraits);
    let _: Components = value.components;
    let _: usize = value.max_components;
    let _: Covariance = value.covariance;
    let _: f64 = value.forgetting;
    let _: bool = value.parameters;
    let _: bool = value.converge;
    let _: bool = value.start_slices;
    let _: Vec<f64> = value.start_means;
    let _: Vec<f64> = value.start_variances;
    let _: Vec<f64> = value.start_weights;
}

fn kernel() {
    implements!(Kernel: Clone + Copy + Debug + Default + PartialEq + Eq + ValueEnum + AutoTraits);
    let _ = [Kernel::Gaussian, Kernel::Epanechnikov, Kernel::Tricube, Kernel::Uniform];
}
