//! What an estimator draws.

use super::*;

fn layer(value: Layer) {
    implements!(Layer: Clone + Debug + PartialEq + AutoTraits);
    let _: String = value.label;
    let _: Tone = value.tone;
    let _: Mark = value.mark;
}

fn mark() {
    implements!(Mark: Clone + Debug + PartialEq + AutoTraits);
    let _: fn(Vec<[f64; 2]>) -> Mark = Mark::Line;
    let _: fn(Vec<[f64; 2]>) -> Mark = Mark::Dots;
    let _: fn(Vec<[f64; 3]>) -> Mark = Mark::Band;
    let _: fn(Vec<[f64; 5]>) -> Mark = Mark::Boxes;
    let _: fn(Vec<[f64; 2]>) -> Mark = Mark::Spans;
}

fn panel(value: Panel) {
    implements!(Panel: Clone + Debug + PartialEq + AutoTraits);
    let _: Option<String> = value.x;
    let _: String = value.y;
    let _: Vec<Layer> = value.layers;

    fn over_time(y: impl Into<String>) -> Panel {
        Panel::over_time(y)
    }

    fn new(x: impl Into<String>, y: impl Into<String>) -> Panel {
        Panel::new(x, y)
    }

    fn with(panel: Panel, label: impl Into<String>, tone: Tone, mark: Mark) -> Panel {
        Panel::with(panel, label, tone, mark)
    }
}

fn tone() {
    implements!(Tone: Clone + Copy + Debug + PartialEq + Eq + AutoTraits);
    let _ = [Tone::Data, Tone::Alarm];
    let _: fn(usize) -> Tone = Tone::Series;
}

fn trace() {
    implements!(Trace: Clone + Debug + Default + AutoTraits);
    let _: fn(&Trace, usize) -> Vec<[f64; 2]> = Trace::overview;
    let _: fn(&Trace, usize) -> Vec<[f64; 2]> = Trace::spans;

    fn recent(trace: &Trace) -> impl Iterator<Item = (f64, &[f64])> {
        Trace::recent(trace)
    }
}
