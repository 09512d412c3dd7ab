//! What an estimator is told, and what it answers.

use super::*;

fn answers() {
    implements!(Answers: Clone + Copy + Debug + PartialEq + Eq + AutoTraits);
    let _ = [Answers::Scores, Answers::Updates, Answers::Summary];
}

fn inputs(value: Inputs) {
    implements!(Inputs: Clone + Debug + Default + PartialEq + Eq + AutoTraits);
    let _: bool = value.all_numeric;
    let _: Vec<(&'static str, String)> = value.extra;
    let _: bool = value.partial;
    let _: Option<String> = value.label;
    let _: Vec<(&'static str, String)> = value.texts;
    let _: bool = value.worded;
}

fn plan(value: Plan) {
    implements!(Plan: Clone + Debug + PartialEq + AutoTraits);
    let _: Answers = value.answers;
    let _: Vec<Column> = value.columns;
    let _: WindowSize = value.window;
    let _: Option<Points> = value.points;
    let _: usize = value.rows_per_answer;
    let _: bool = value.sparse;
    let _: Option<i64> = value.silence;
    let _: fn(Answers, Vec<Column>) -> Plan = Plan::new;
}

fn question<'a>() {
    implements!(Question<'static>: Clone + Copy + Debug + AutoTraits);
    let _ = Question::Window;
    let _: fn(Sample<'a>) -> Question<'a> = Question::Record;
    let _: fn(&'a [f64]) -> Question<'a> = Question::Points;
    let _: fn(Question<'a>) -> &'a [f64] = Question::points;
}

fn schema(value: Schema) {
    implements!(Schema: Clone + Debug + PartialEq + AutoTraits);
    let _: Vec<String> = value.values;
    let _: Vec<String> = value.texts;
    let _: Vec<String> = value.tags;
    let _: Clock = value.clock;
    let _: bool = value.weighted;
    let _: Option<WindowSize> = value.window;
    let _: Option<Interval> = value.step;

    fn new(values: impl IntoIterator<Item = impl Into<String>>, clock: Clock) -> Schema {
        Schema::new(values, clock)
    }
}

fn points(value: Points) {
    implements!(Points: Clone + Debug + PartialEq + Eq + AutoTraits);
    let _: Option<Clock> = value.clock;
    let _: Range<usize> = value.columns;
    let _: Range<usize> = value.texts;
    let _: fn(Range<usize>) -> Points = Points::of;
    let _: fn(&Points) -> usize = Points::width;

    fn split<'a>(layout: &Points, points: &'a [f64]) -> ChunksExact<'a, f64> {
        Points::split(layout, points)
    }

    fn echo<'a>(points: &Points, point: &'a [f64], rows: &mut Rows) -> (Option<i64>, &'a [f64]) {
        Points::echo(points, point, rows)
    }
}

fn cell() {
    implements!(Cell: Clone + Debug + PartialEq + Serialize + DeserializeOwned + AutoTraits);
    let _ = Cell::Empty;
    let _: fn(f64) -> Cell = Cell::Number;
    let _: fn(i64) -> Cell = Cell::Integer;
    let _: fn(i64) -> Cell = Cell::Time;
    let _: fn(Cow<'static, str>) -> Cell = Cell::Text;
    let _: fn(&Cell) -> Option<f64> = Cell::number;
}

fn column(value: Column) {
    implements!(Column: Clone + Debug + PartialEq + Eq + AutoTraits);
    let _: String = value.name;
    let _: ColumnKind = value.kind;

    fn new(name: impl Into<String>, kind: ColumnKind) -> Column {
        Column::new(name, kind)
    }
}

fn column_kind() {
    implements!(ColumnKind: Clone + Copy + Debug + PartialEq + Eq + AutoTraits);
    let _ = [ColumnKind::Number, ColumnKind::Integer, ColumnKind::Time, ColumnKind::Text];
}

fn row_view<'a>(value: RowView<'a>) {
    implements!(RowView<'static>: Clone + Copy + Debug + AutoTraits);
    let _: &'a [f64] = value.values;
    let _: &'a [Cell] = value.cells;
    let _: &'a Status = value.status;
}

fn rows() {
    implements!(Rows: Clone + Debug + Default + Serialize + DeserializeOwned + AutoTraits);
    let _: fn(usize) -> Rows = Rows::new;
    let _: fn(&mut Rows, &[f64]) = Rows::about;
    let _: fn(&mut Rows, i64) = Rows::date;
    let _: fn(&Rows) -> usize = Rows::len;
    let _: fn(&Rows) -> bool = Rows::is_empty;
    let _: fn(&Rows, usize) -> RowView<'_> = Rows::get;
    let _: fn(&mut Rows) = Rows::clear;

    fn push(rows: &mut Rows, status: Status, cells: impl IntoIterator<Item = Cell>) {
        Rows::push(rows, status, cells)
    }

    fn iter(rows: &Rows) -> impl Iterator<Item = RowView<'_>> {
        Rows::iter(rows)
    }
}

fn status() {
    implements!(Status: Clone + Debug + PartialEq + Eq + Serialize + DeserializeOwned + Display + AutoTraits);
    let _: Status = Status::OK;
    let _: Status = Status::WARMING_UP;
    let _: Status = Status::LATE;
    let _: Status = Status::NO_SUPPORT;
    let _: Status = Status::OVERFLOW;
    let _: fn(&Status) -> &str = Status::as_str;

    const fn new(word: &'static str) -> Status {
        Status::new(word)
    }
}

fn setting_error() {
    implements!(SettingError: Clone + Debug + PartialEq + Eq + Error + Display + AutoTraits);

    fn new(option: &'static str, value: impl Display, allowed: impl Display) -> SettingError {
        SettingError::new(option, value, allowed)
    }

    fn within<T: PartialOrd + Display>(
        option: &'static str,
        value: T,
        range: RangeInclusive<T>,
    ) -> Result<T, SettingError> {
        SettingError::within::<T>(option, value, range)
    }
}
