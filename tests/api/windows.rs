//! Windows and time.

use super::*;

fn clock() {
    implements!(Clock: Clone + Copy + Debug + PartialEq + Eq + Serialize + DeserializeOwned + AutoTraits);
    let _ = [Clock::Dates, Clock::Positions];
    let _ = |decimals: u8| Clock::Numbers { decimals };
    let _: fn(Clock, i64) -> f64 = Clock::number;
    let _: fn(Clock, f64) -> Option<i64> = Clock::time;
}

fn interval() {
    implements!(Interval: Clone + Copy + Debug + PartialEq + Eq + Serialize + DeserializeOwned + AutoTraits);
    let _: fn(i64) -> Interval = Interval::Fixed;
    let _: fn(u32) -> Interval = Interval::Months;
    let _: fn(Interval) -> i64 = Interval::ticks;
    let _: fn(Interval, i64, i64) -> Option<i64> = Interval::after;
    let _: fn(Interval, i64) -> i64 = Interval::floor;
}

fn span() {
    implements!(Span: Clone + Debug + PartialEq + FromStr<Err = String> + Display + AutoTraits);
    let _: fn(&Span, Clock, &'static str) -> Result<Interval, SettingError> = Span::on;
    let _: fn(&Span, Clock, &'static str) -> Result<Interval, SettingError> = Span::positive_on;
}

fn change<'a>() {
    implements!(Change<'static>: Clone + Copy + Debug + AutoTraits);
    let _: fn(usize, Sample<'a>) -> Change<'a> = Change::Inserted;
    let _: fn(usize, Sample<'a>) -> Change<'a> = Change::Removed;
}

fn removed<'a>() {
    implements!(Removed<'static>: Debug + AutoTraits);

    fn sample<'a, 's>(removed: &'s Removed<'a>) -> Sample<'s> {
        Removed::sample(removed)
    }

    fn change<'a, 's>(removed: &'s Removed<'a>) -> Change<'s> {
        Removed::change(removed)
    }
}

fn sample<'a>(value: Sample<'a>) {
    implements!(Sample<'static>: Clone + Copy + Debug + PartialEq + AutoTraits);
    let _: i64 = value.time;
    let _: &'a [f64] = value.values;
    let _: f64 = value.weight;
    let _: Texts<'a> = value.texts;
    let _: fn(i64, &'a [f64], f64) -> Sample<'a> = Sample::new;
    let _: fn(Sample<'a>, Texts<'a>) -> Sample<'a> = Sample::with_texts;
}

fn texts<'a>() {
    implements!(Texts<'static>: Clone + Copy + Debug + Default + PartialEq + Eq + AutoTraits);
    let _: fn(&'a str) -> Texts<'a> = Texts::new;
    let _: fn(&str) -> f64 = Texts::code;
    let _: fn(Texts<'a>) -> bool = Texts::is_empty;
    let _: fn(Texts<'a>, usize) -> &'a str = Texts::get;

    fn join<'a>(cells: impl IntoIterator<Item: AsRef<str>>) -> String {
        Texts::join(cells)
    }

    fn iter<'a>(texts: Texts<'a>) -> impl Iterator<Item = &'a str> + Clone {
        Texts::iter(texts)
    }
}

fn window() {
    implements!(Window: Clone + Debug + Serialize + DeserializeOwned + AutoTraits);
    let _: fn(usize, bool) -> Window = Window::new;
    let _: fn(&Window) -> usize = Window::len;
    let _: fn(&Window) -> bool = Window::is_empty;
    let _: fn(&Window) -> usize = Window::dimensions;
    let _: fn(&Window) -> &[i64] = Window::times;
    let _: fn(&Window, usize) -> &[f64] = Window::column;
    let _: fn(&Window) -> Option<&[f64]> = Window::weights;
    let _: fn(&Window, usize) -> f64 = Window::weight;
    let _: fn(&Window, usize) -> Texts<'_> = Window::texts;

    fn get<'a>(window: &'a Window, index: usize, buffer: &'a mut Vec<f64>) -> Sample<'a> {
        Window::get(window, index, buffer)
    }

    fn insert<'a>(window: &mut Window, sample: Sample<'a>) -> Change<'a> {
        Window::insert(window, sample)
    }

    fn remove<'a>(window: &mut Window, index: usize, buffer: &'a mut Vec<f64>) -> Removed<'a> {
        Window::remove(window, index, buffer)
    }
}

fn window_size() {
    implements!(WindowSize: Clone + Copy + Debug + PartialEq);
    implements!(WindowSize: Eq + Serialize + DeserializeOwned + Default + AutoTraits);
    let _ = WindowSize::All;
    let _: fn(usize) -> WindowSize = WindowSize::Count;
    let _: fn(i64) -> WindowSize = WindowSize::Span;
}
