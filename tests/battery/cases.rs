//! The settings under which each registered estimator takes the battery.

use Memory::{Recursive, Window, WindowAtPoints};

/// What an estimator's answers depend on, which decides what they must equal.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Memory {
    /// The window alone, so every row equals that of a fresh fit. Only a forecast's interval remembers more.
    Window,
    /// Records are scored by a model that is renewed on a schedule. Answers at points equal a fresh fit's.
    WindowAtPoints,
    /// Records that have left the window too. No fresh fit can match it, so the sequential twin is its check.
    Recursive,
}

pub struct Case {
    pub memory: Memory,
    /// The number of value columns, which are called `x0`, `x1` and so on.
    pub dimensions: usize,
    /// `UNIT` stands for one of the data's units, and `17UNIT` for 17 of them.
    pub flags: &'static str,
    /// The window that these flags imply, if the case is also to run without `--window`.
    pub default_window: Option<usize>,
}

const fn case(memory: Memory, dimensions: usize, flags: &'static str) -> Case {
    Case { memory, dimensions, flags, default_window: None }
}

impl Case {
    const fn also_at_default(self, window: usize) -> Self {
        Self { default_window: Some(window), ..self }
    }

    pub fn estimator(&self) -> &'static str {
        self.flags.split(' ').next().unwrap()
    }
}

pub const CASES: &[Case] = &[
    case(Recursive, 1, "forecast").also_at_default(4096),
    case(Recursive, 1, "forecast --horizon 2 --explain --residuals"),
    case(Recursive, 2, "forecast --with x1 --horizon 30 --level 0.8"),
    case(Recursive, 2, "forecast --known x1 --horizon 2 --quantiles 0.3 --point mean"),
    case(Recursive, 1, "forecast --lags 1,2,24"),
    case(Recursive, 1, "forecast --global"),
    case(Recursive, 1, "forecast --order 2 --bandwidth cv"),
    case(Window, 1, "forecast --order 3 --bandwidth UNIT --shrink 5 --horizon 3"),
    case(Window, 1, "forecast --lags 1,2,24 --kernel tricube --span 0.9 --shrink 0"),
    case(Window, 1, "forecast --order 2 --bandwidth scott").also_at_default(1024),
    case(Window, 1, "density").also_at_default(1024),
    case(Window, 1, "density --tolerance 1e-8").also_at_default(1024),
    case(Window, 3, "density --bandwidth silverman --kernel epanechnikov --explain"),
    case(Window, 2, "density --bandwidth UNIT --kernel tricube"),
    case(Window, 2, "density --bounds 0:"),
    case(WindowAtPoints, 2, "density --bandwidth likelihood"),
    case(WindowAtPoints, 1, "density --bandwidth sheather-jones --kernel uniform"),
    case(Recursive, 2, "mixture").also_at_default(1024),
    case(Recursive, 3, "mixture --components 3 --covariance diagonal --forgetting 0.98"),
    case(Recursive, 2, "mixture --components 2 --parameters --emit each"),
    case(Window, 2, "mixture --components 1 --converge --covariance spherical"),
    case(Window, 2, "classify --label class").also_at_default(1024),
    case(Window, 1, "classify --label class --kernel tricube --bandwidth UNIT --priors equal"),
    case(Window, 3, "classify --label class --method naive-bayes --discrete shift"),
    case(Window, 2, "classify --label class --method knn --neighbors 6"),
    case(Window, 2, "classify --label class --method logistic"),
    case(WindowAtPoints, 2, "classify --label class --bandwidth likelihood"),
    case(WindowAtPoints, 2, "classify --label class --method knn --bandwidth sheather-jones"),
    case(Recursive, 2, "classify --label class --method mixture"),
    case(WindowAtPoints, 1, "smooth").also_at_default(1024),
    case(Window, 2, "smooth --by x1 --bandwidth UNIT"),
    case(Window, 3, "smooth --by x1,x2 --degree 2 --span 0.7"),
    case(Window, 3, "smooth --by x1,x2 --degree 0 --neighbors 5 --metric 2,1,1,1"),
    case(Window, 2, "smooth --linear x1 --bandwidth scott --slopes --inclusive"),
    case(Window, 2, "smooth --by x1 --family poisson --bandwidth silverman"),
    case(WindowAtPoints, 2, "smooth --by x1 --robust 2 --bandwidth gcv --explain"),
    case(WindowAtPoints, 3, "smooth --by x1,x2 --additive --span 0.6"),
    case(Recursive, 1, "rbf").also_at_default(1024),
    case(Recursive, 3, "rbf --by x1,x2 --centers 6 --renormalize --bandwidth cv"),
    case(Recursive, 2, "rbf --by x1 --centers 3 --refine"),
    case(Window, 2, "rbf --by x1 --centers-at 17UNIT,20UNIT,23UNIT --bandwidth 2UNIT"),
    case(Recursive, 1, "monitor").also_at_default(4096),
    case(Recursive, 3, "monitor --min-deviation UNIT --direction above --stuck-after 20"),
    case(Recursive, 2, "monitor --baseline 100"),
    case(Recursive, 2, "monitor --bounds x0=0:"),
    case(Recursive, 1, "backtest").also_at_default(4096),
    case(Recursive, 1, "backtest --horizon 2 --season 24"),
];
