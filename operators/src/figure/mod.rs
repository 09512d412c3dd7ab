//! Pictures as estimators describe them: numbers and labels, with no pixels.

mod trace;

pub use trace::Trace;

/// One chart. Its ranges follow from its layers, which are drawn in order.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Panel {
    /// What the horizontal axis shows, or `None` for time, in ticks of the input's clock.
    pub x: Option<String>,
    /// What the vertical axis shows.
    pub y: String,
    /// What is drawn.
    pub layers: Vec<Layer>,
}

/// Marks of one colour.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Layer {
    /// The layer's entry in the legend, unless it is empty.
    pub label: String,
    /// The layer's colour.
    pub tone: Tone,
    /// The layer's shapes.
    pub mark: Mark,
}

/// A colour, by what it stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Tone {
    /// The records themselves.
    Data,
    /// Something that went wrong.
    Alarm,
    /// One of several estimates. Equal numbers get equal colours.
    Series(usize),
}

/// Shapes in the units of a [`Panel`]'s axes. A point that is not finite is left out.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Mark {
    /// `[x, y]`, joined, with a break at each point left out.
    Line(Vec<[f64; 2]>),
    /// `[x, y]`.
    Dots(Vec<[f64; 2]>),
    /// `[x, lower, upper]`, joined like a line.
    Band(Vec<[f64; 3]>),
    /// `[left, bottom, right, top, opacity]`.
    Boxes(Vec<[f64; 5]>),
    /// `[left, right]`, over the whole height.
    Spans(Vec<[f64; 2]>),
}

/// The most records that are drawn as dots.
const MAX_DOTS: usize = 2000;

impl Panel {
    /// An empty chart of `y` against time.
    pub fn over_time(y: impl Into<String>) -> Self {
        Self { x: None, y: y.into(), layers: Vec::new() }
    }

    /// An empty chart of `y` against `x`.
    pub fn new(x: impl Into<String>, y: impl Into<String>) -> Self {
        Self { x: Some(x.into()), ..Self::over_time(y) }
    }

    /// Adds a layer on top.
    #[must_use]
    pub fn with(mut self, label: impl Into<String>, tone: Tone, mark: Mark) -> Self {
        self.layers.push(Layer { label: label.into(), tone, mark });
        self
    }
}

impl Mark {
    /// The histogram of a column, with an area of 1. A flat column has none.
    pub(crate) fn histogram(window: &crate::Window, column: usize) -> Self {
        let values = window.column(column);
        let mut levels = values.to_vec();
        levels.sort_by(f64::total_cmp);
        levels.dedup();
        let mut steps = Vec::from_iter(levels.windows(2).map(|pair| pair[1] - pair[0]));
        steps.sort_by(f64::total_cmp);
        let Some(step) = steps.get(steps.len() / 2) else { return Self::Boxes(Vec::new()) };
        let mut masses = vec![0.0; values.len().isqrt().clamp(4, 40)];
        let range = levels[levels.len() - 1] - levels[0];
        let last = masses.len() - 1;
        // A reading is spread over its resolution, or bins would differ by the levels that they hold.
        let step = step.min(range / masses.len() as f64);
        let low = levels[0] - step / 2.0;
        let width = (range + step) / masses.len() as f64;
        for (index, value) in values.iter().enumerate() {
            let start = (value - levels[0]) / width;
            let bin = (start as usize).min(last);
            // The share of the reading that lies in the next bin.
            let beyond = (1.0 - (1.0 - start.fract()) * width / step).max(0.0);
            masses[bin] += window.weight(index) * (1.0 - beyond);
            masses[(bin + 1).min(last)] += window.weight(index) * beyond;
        }
        let area = width * masses.iter().sum::<f64>();
        let bar = |(bin, mass): (usize, &f64)| {
            let left = low + width * bin as f64;
            [left, 0.0, left + width, mass / area, 0.25]
        };
        Self::Boxes(masses.iter().enumerate().map(bar).collect())
    }

    /// The indices of an even sample of so many records, few enough to be drawn as dots.
    pub(crate) fn sample(records: usize) -> impl Iterator<Item = usize> + Clone {
        (0..records).step_by(records.div_ceil(MAX_DOTS).max(1))
    }
}

/// So many evenly spaced numbers, from `low` to `high`.
pub(crate) fn spaced((low, high): (f64, f64), count: usize) -> impl Iterator<Item = f64> + Clone {
    (0..count).map(move |index| low + (high - low) * index as f64 / (count - 1) as f64)
}
