//! What `kernelflow` re-exports.

/// Each name must be one type in both crates.
macro_rules! shared {
    ($($name:ident $(<$argument:tt>)?,)*) => {
        $(const _: fn(kernelflow_operators::$name$(<$argument>)?) -> kernelflow::$name$(<$argument>)? = |same| same;)*
    };
}

use kernelflow::{Density, DensityParams};

shared! {
    Answers, Backtest, BacktestParams, Bandwidth, Cell, Change<'static>, Classify, ClassifyParams, Clock,
    Column, ColumnKind, Components, Covariance, Density, DensityParams, Direction, Domains, Family,
    Folds<Density>, FoldsParams<DensityParams>, Forecast, ForecastParams, Grid, Inputs, Interval, Kernel,
    Layer, Mark, Method, Mixture, MixtureParams, Monitor, MonitorParams, Panel, Plan, Points, Priors,
    Question<'static>, Rbf, RbfParams, Removed<'static>, RowView<'static>, Rows, Sample<'static>, Schema,
    SettingError, Smooth, SmoothParams, Span, Status, Texts<'static>, Tone, Trace, Variance, Width, Window,
    WindowSize,
}

fn estimator<E: kernelflow_operators::Estimator>() {
    fn reexported<E: kernelflow::Estimator>() {}
    reexported::<E>();
}

/// A program takes these crates from kernelflow, so their types must be those of its API.
fn dependencies(command: kernelflow::clap::Command, worker: kernelflow::timely::worker::Worker) {
    let _ = <DensityParams as kernelflow::clap::Args>::augment_args(command);
    let _: kernelflow::differential_dataflow::input::InputSession<u64, u64, isize>;
    let _: usize = worker.index();
}
