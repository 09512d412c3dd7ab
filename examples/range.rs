//! kernelflow with one more subcommand: the smallest estimator of one's own.
//!
//!     cargo run --example range -- range examples/data/weather.csv --value temp --window 24 --emit last

use kernelflow::{
    Answers, Cell, Change, Column, ColumnKind, Estimator, Plan, Question, Registry, Rows, Schema,
    SettingError, Status, Window,
};

/// Give the distance from the least value in the window to the greatest
#[derive(clap::Args)]
struct RangeParams {
    /// The records that it needs for an answer
    #[arg(long, default_value_t = 2)]
    fewest: usize,
}

/// `max xᵢ - min xᵢ`, at a cost of O(window) an answer.
struct Range {
    fewest: usize,
}

impl Estimator for Range {
    const NAME: &'static str = "range";
    const VERSION: u32 = 1;
    type Params = RangeParams;
    type State = ();
    type Scratch = ();

    fn new(params: &RangeParams, schema: &Schema) -> Result<Self, SettingError> {
        if schema.values.len() != 1 {
            return Err(SettingError::new("value", schema.values.join(","), "name one column"));
        }
        Ok(Self { fewest: params.fewest })
    }

    fn plan(&self) -> Plan {
        Plan::new(Answers::Updates, vec![Column::new("range", ColumnKind::Number)])
    }

    fn start(&self) {}

    fn learn(&self, (): &mut (), _: &Window, _: Change<'_>, (): &mut ()) {}

    fn answer(&self, (): &(), window: &Window, _: Question<'_>, (): &mut (), rows: &mut Rows) {
        let values = window.column(0).iter().copied();
        let least = values.clone().reduce(f64::min);
        let greatest = values.reduce(f64::max);
        match (least, greatest) {
            (Some(least), Some(greatest)) if window.len() >= self.fewest => {
                rows.push(Status::OK, [Cell::Number(greatest - least)])
            }
            _ => rows.push(Status::WARMING_UP, []),
        }
    }
}

fn main() -> std::process::ExitCode {
    Registry::default().with::<Range>().main()
}
