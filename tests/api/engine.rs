//! Operators, runners, the registry, and the records that pass through them.

use super::*;

fn registry() {
    implements!(Registry: Default + AutoTraits);
    let _: fn(&Registry) -> ExitCode = Registry::main;

    fn with<E: Estimator<Params: Args>>(registry: Registry) -> Registry {
        Registry::with::<E>(registry)
    }

    fn names(registry: &Registry) -> impl Iterator<Item = &'static str> {
        Registry::names(registry)
    }

    fn operator(
        registry: &Registry,
        arguments: impl IntoIterator<Item: Into<OsString> + Clone>,
        schema: Schema,
    ) -> Result<Operator, clap::Error> {
        Registry::operator(registry, arguments, schema)
    }
}

fn duplicates() {
    implements!(Duplicates: Clone + Copy + Debug + Default + PartialEq + Eq + ValueEnum + AutoTraits);
    let _ = [Duplicates::Keep, Duplicates::First, Duplicates::Last];
}

fn emit() {
    implements!(Emit: Clone + Copy + Debug + PartialEq + Eq + ValueEnum + AutoTraits);
    let _ = [Emit::Each, Emit::Last];
}

fn operator() {
    implements!(Operator: Clone + Debug + Send + Sync + Unpin);
    let _: fn(Operator, &[f64]) -> Result<Operator, SettingError> = Operator::at;
    let _: fn(&Operator) -> Result<&Points, SettingError> = Operator::points;
    let _: fn(&Operator) -> &[Column] = Operator::columns;
    let _: fn(&Operator, &str) -> Option<usize> = Operator::column;
    let _: fn(&Operator) -> &Schema = Operator::schema;

    fn new<E: Estimator>(
        params: &E::Params,
        schema: Schema,
        settings: &Settings,
    ) -> Result<Operator, SettingError> {
        Operator::new::<E>(params, schema, settings)
    }
}

fn restore_error(value: RestoreError) {
    implements!(RestoreError: Debug + Error + Display + AutoTraits);
    let _ = RestoreError::Damaged;
    if let RestoreError::Mismatch { saved, wanted, .. } = value {
        let _: String = saved;
        let _: String = wanted;
    }
}

fn runner() {
    implements!(Runner: Send + Unpin);
    let _: fn(&Operator) -> Runner = Runner::new;
    let _: fn(Runner) -> (Vec<Row>, Vec<Reject>) = Runner::finish;
    let _: fn(&mut Runner, &str, &[f64]) -> Result<Vec<Row>, SettingError> = Runner::ask;
    let _: fn(&Runner) -> Vec<u8> = Runner::save;
    let _: fn(&Operator, &[u8]) -> Result<Runner, RestoreError> = Runner::restore;

    fn push(runner: &mut Runner, records: impl IntoIterator<Item = Record>) -> (Vec<Row>, Vec<Reject>) {
        Runner::push(runner, records)
    }

    fn tags<'s>(runner: &'s Runner, key: &str) -> Option<Vec<&'s str>> {
        Runner::tags(runner, key)
    }
}

fn settings(value: Settings) {
    implements!(Settings: Clone + Debug + Default + Args + AutoTraits);
    let _: Option<WindowSetting> = value.window;
    let _: Option<Emit> = value.emit;
    let _: Option<Span> = value.lateness;
    let _: Duplicates = value.duplicates;
    let _: Option<Span> = value.max_jump;
    let _: Option<Span> = value.resample;
    let _: Option<Span> = value.expire_after;
    let _: Option<usize> = value.max_keys;
}

fn window_setting() {
    implements!(WindowSetting: Clone + Debug + PartialEq + FromStr<Err = &'static str> + AutoTraits);
    let _ = WindowSetting::All;
    let _: fn(usize) -> WindowSetting = WindowSetting::Count;
    let _: fn(Span) -> WindowSetting = WindowSetting::Span;
}

fn reason() {
    implements!(Reason: Clone + Copy + Debug + PartialEq + Eq);
    implements!(Reason: PartialOrd + Ord + Serialize + DeserializeOwned + Display + AutoTraits);
    let _ = [
        Reason::Encoding,
        Reason::Malformed,
        Reason::BadTime,
        Reason::BadKey,
        Reason::BadValue,
        Reason::WrongClock,
        Reason::TooOld,
        Reason::Duplicate,
        Reason::Fatal,
    ];
}

fn record(value: Record) {
    implements!(Record: Clone + Debug + PartialEq + Serialize + DeserializeOwned + AutoTraits);
    let _: String = value.key;
    let _: i64 = value.time;
    let _: Vec<f64> = value.values;
    let _: f64 = value.weight;
    let _: Vec<String> = value.texts;
    let _: Vec<String> = value.tags;

    fn new(key: impl Into<String>, time: i64, values: impl Into<Vec<f64>>) -> Record {
        Record::new(key, time, values)
    }

    fn with_texts(record: Record, texts: impl IntoIterator<Item: Into<String>>) -> Record {
        Record::with_texts(record, texts)
    }

    fn with_tags(record: Record, tags: impl IntoIterator<Item: Into<String>>) -> Record {
        Record::with_tags(record, tags)
    }
}

fn reject(value: Reject) {
    implements!(Reject: Clone + Debug + PartialEq + Serialize + DeserializeOwned + AutoTraits);
    let _: Reason = value.reason;
    let _: String = value.detail;
    let _: String = value.text;
}

fn row(value: Row) {
    implements!(Row: Clone + Debug + PartialEq + Serialize + DeserializeOwned + AutoTraits);
    let _: String = value.key;
    let _: i64 = value.time;
    let _: Vec<f64> = value.values;
    let _: Vec<Cell> = value.cells;
    let _: Status = value.status;
}
