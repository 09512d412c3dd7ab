//! The estimators `smooth` and `rbf`.

use super::*;

fn rbf() {
    implements!(Rbf: Debug + Estimator<Params = RbfParams> + AutoTraits);
    let _: Status = Rbf::EXTRAPOLATED;
}

fn rbf_params(value: RbfParams) {
    implements!(RbfParams: Clone + Debug + Default + Args + AutoTraits);
    let _: Vec<String> = value.by;
    let _: bool = value.over_time;
    let _: Option<usize> = value.centers;
    let _: Vec<f64> = value.centers_at;
    let _: Kernel = value.kernel;
    let _: Option<Width> = value.bandwidth;
    let _: bool = value.renormalize;
    let _: bool = value.refine;
    let _: Option<f64> = value.ridge;
    let _: Option<usize> = value.refit;
    let _: bool = value.parameters;
}

fn family() {
    implements!(Family: Clone + Copy + Debug + Default + PartialEq + Eq + ValueEnum + AutoTraits);
    let _ = [Family::Gaussian, Family::Binomial, Family::Poisson];
}

fn smooth() {
    implements!(Smooth: Debug + Estimator<Params = SmoothParams> + AutoTraits);
    let _: Status = Smooth::REDUCED;
    let _: Status = Smooth::EXTRAPOLATED;
    let _: Status = Smooth::SEPARATED;
    let _: Status = Smooth::SATURATED;
    let _: Status = Smooth::UNCONVERGED;
    let _: Status = Smooth::OUT_OF_RANGE;
}

fn smooth_params(value: SmoothParams) {
    implements!(SmoothParams: Clone + Debug + Default + Args + AutoTraits);
    let _: Vec<String> = value.by;
    let _: bool = value.over_time;
    let _: Option<usize> = value.degree;
    let _: Option<Kernel> = value.kernel;
    let _: Option<Width> = value.bandwidth;
    let _: Option<usize> = value.neighbors;
    let _: Option<f64> = value.span;
    let _: bool = value.standardize;
    let _: Family = value.family;
    let _: usize = value.robust;
    let _: Vec<f64> = value.metric;
    let _: Vec<String> = value.linear;
    let _: bool = value.additive;
    let _: Vec<String> = value.pairs;
    let _: Option<Variance> = value.variance;
    let _: Option<usize> = value.refit;
    let _: bool = value.inclusive;
    let _: bool = value.fitted;
    let _: bool = value.slopes;
    let _: bool = value.explain;
    let _: bool = value.equivalent_kernel;
}

fn variance() {
    implements!(Variance: Clone + Copy + Debug + PartialEq + Eq + ValueEnum + AutoTraits);
    let _ = [Variance::Pooled, Variance::Local];
}

fn width() {
    implements!(Width: Clone + Debug + PartialEq + FromStr<Err = &'static str> + Display + AutoTraits);
    let _ = [Width::LeaveOneOut, Width::Generalized];
    let _: fn(Bandwidth) -> Width = Width::Bandwidth;
    let _: fn(Span) -> Width = Width::Time;
}
