//! A mixture's parameters as rows: from a key's own fit, or from batch EM on any window or pool.

use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::model::MixtureModel;
use super::online::{State, normalize};
use super::search::{Move, WeightedRecords};
use super::{Components, Mixture, MixtureParams, Scratch};
use crate::capability::MixtureSettings;
use crate::pool::Pool;
use crate::{Cell, Column, Estimator, Question, Rows, Schema, SettingError, Status, Window};

/// The columns and rows that `--parameters` would give for a key.
pub fn parameters(
    mixture: &Mixture,
    state: &State,
    window: &Window,
    scratch: &mut Scratch,
) -> (Vec<Column>, Rows) {
    let columns = mixture.parameter_columns();
    let mut rows = Rows::new(columns.len());
    mixture.answer(state, window, Question::Window, scratch, &mut rows);
    (columns, rows)
}

/// Which of the `normals`, each a weight, a mean and a standard deviation, best explains a value.
pub fn likeliest(normals: &[[f64; 3]], value: f64) -> Option<usize> {
    let log = |[weight, mean, sd]: [f64; 3]| (weight / sd).ln() - 0.5 * ((value - mean) / sd).powi(2);
    (0..normals.len()).max_by(|&a, &b| log(normals[a]).total_cmp(&log(normals[b])))
}

/// Fits afresh each time, from fixed seeds, so that the result depends on the records alone.
#[derive(Debug)]
pub struct BatchMixture(Mixture);

impl BatchMixture {
    /// What is not given is as in the operator's `own` settings, if it has any.
    pub fn new(
        own: Option<MixtureSettings>,
        components: Option<Components>,
        schema: &Schema,
    ) -> Result<Self, SettingError> {
        let mut params = MixtureParams::default();
        if let Some(own) = own {
            params.max_components = own.components;
            params.covariance = own.covariance;
            params.components = if own.auto { Components::Auto } else { Components::Fixed(own.components) };
        }
        params.components = components.unwrap_or(params.components);
        params.checked(schema).map(Self)
    }

    /// The widest cells of a pool, as a share of a column's standard deviation.
    pub fn cell_share(&self) -> f64 {
        match self.0.shape.dimensions {
            1 => 1.0 / 8.0,
            2 => 1.0 / 2.0,
            _ => 2.0,
        }
    }

    /// The columns of its rows.
    pub fn columns(&self) -> Vec<Column> {
        self.0.parameter_columns()
    }

    /// A row for each component, in the order of the first column's means.
    pub fn fit(&self, window: &Window) -> Rows {
        self.fit_weighted(window, None)
    }

    /// The rows of a [fit](Self::fit) to all the records of a pool.
    pub fn fit_pool(&self, pool: &Pool) -> Rows {
        self.fit_weighted(&pool.window(|_, value| value), Some(pool.records()))
    }

    fn fit_weighted(&self, window: &Window, records: Option<f64>) -> Rows {
        let mixture = &self.0;
        let mut rows = Rows::new(self.columns().len());
        let Scratch { search, masses, scale, sample, .. } = &mut Scratch::default();
        let weights = Vec::from_iter((0..window.len()).map(|index| window.weight(index)));
        let records = normalize(&weights, masses).map(|(_, effective)| records.unwrap_or(effective));
        let Some(records) = records.filter(|records| records.round() >= mixture.warm_up as f64) else {
            rows.push(Status::WARMING_UP, []);
            return rows;
        };
        scale.measure(window, mixture.shape.covariance, sample);
        let data = WeightedRecords { window, masses, records, scale };
        let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
        let mut score = f64::NEG_INFINITY;
        let mut model = MixtureModel::default();
        model.reset(mixture.shape);
        let slots = mixture.shape.slots;
        let fewest = if mixture.auto { 1 } else { slots };
        for count in fewest..=slots {
            let mut moves = vec![Move::Reseed(count); 3];
            if mixture.auto && count > 1 {
                moves.extend((0..slots).map(Move::Split));
            }
            moves.push(Move::Shift);
            for change in moves {
                search.attempt(change, &mut model, &mut score, data, &mut random);
            }
            if model.live().count() < count {
                break;
            }
        }
        search.iterate(&mut model, data, 200, 1e-7, f64::NEG_INFINITY);
        let mut live = Vec::from_iter(model.live());
        live.sort_by(|&a, &b| model.means[(a, 0)].total_cmp(&model.means[(b, 0)]));
        for (component, slot) in (0..).zip(live) {
            rows.push(
                Status::OK,
                [Cell::Integer(component)].into_iter().chain(mixture.parameters_of(&model, slot)),
            );
        }
        rows
    }
}
