//! The estimators of time series, and their backtests.

use super::*;

fn backtest() {
    implements!(Backtest: Debug + Estimator<Params = BacktestParams> + AutoTraits);
}

fn backtest_params(value: BacktestParams) {
    implements!(BacktestParams: Clone + Debug + Default + Args + AutoTraits);
    let _: ForecastParams = value.forecast;
    let _: u64 = value.skip;
    let _: Option<usize> = value.every;
    let _: Option<usize> = value.season;
}

fn folds() {
    implements!(Folds<Density>: Debug + Estimator<Params = FoldsParams<DensityParams>> + AutoTraits);
}

fn folds_params(value: FoldsParams<DensityParams>) {
    implements!(FoldsParams<DensityParams>: Clone + Debug + Default + Args + AutoTraits);
    let _: DensityParams = value.tested;
    let _: Option<usize> = value.folds;
}

fn forecast() {
    implements!(Forecast: Debug + Estimator<Params = ForecastParams> + AutoTraits);
    let _: Status = Forecast::FILLED;
    let _: Status = Forecast::EXTRAPOLATED;
    let _: Status = Forecast::UNFAMILIAR;
}

fn forecast_params(value: ForecastParams) {
    implements!(ForecastParams: Clone + Debug + Args + Default + AutoTraits);
    let _: Option<usize> = value.order;
    let _: Vec<usize> = value.lags;
    let _: usize = value.horizon;
    let _: f64 = value.level;
    let _: Option<f64> = value.floor;
    let _: Option<f64> = value.ceiling;
    let _: Vec<String> = value.with;
    let _: bool = value.residuals;
    let _: bool = value.explain;
    let _: Kernel = value.kernel;
    let _: Option<Width> = value.bandwidth;
    let _: Option<usize> = value.neighbors;
    let _: Option<f64> = value.span;
    let _: bool = value.global;
    let _: Option<f64> = value.shrink;
    let _: Option<Span> = value.interval;
    let _: usize = value.max_gap;
}

fn direction() {
    implements!(Direction: Clone + Copy + Debug + Default + PartialEq + Eq + ValueEnum + AutoTraits);
    let _ = [Direction::Both, Direction::Above, Direction::Below];
}

fn monitor() {
    implements!(Monitor: Debug + Estimator<Params = MonitorParams> + AutoTraits);
    let _: f64 = Monitor::THRESHOLD;
}

fn monitor_params(value: MonitorParams) {
    implements!(MonitorParams: Clone + Debug + Args + Default + AutoTraits);
    let _: Option<usize> = value.baseline;
    let _: f64 = value.false_alarms;
    let _: Vec<f64> = value.min_deviation;
    let _: Direction = value.direction;
    let _: bool = value.events_only;
    let _: Option<Span> = value.silent_after;
    let _: Option<Span> = value.stuck_after;
    let _: Domains = value.domains;
}
