//! Any estimator behind one trait object, so that the dataflow is compiled once.

use std::any::Any;
use std::cmp::Ordering;

use serde::Deserializer;
use serde::de::{DeserializeSeed, Error as _};

use crate::{
    Alert, Capability, Change, Column, Distribution, Estimator, Panel, Question, Rows, Texts, Trace, Window,
    codec,
};
use kernelflow_operators::steering::{AlertDetails, Steering};
use kernelflow_operators::views::{DensitySettings, MixtureSettings};

/// An estimator's state or scratch space.
pub(super) type Opaque = Box<dyn Any + Send>;

/// [`Estimator`], without its types.
pub(super) trait Erased: Send + Sync {
    /// The name and version under which the estimator's state is saved.
    fn identity(&self) -> (&'static str, u32);
    fn start(&self) -> Opaque;
    fn scratch(&self) -> Opaque;
    fn learn(&self, state: &mut Opaque, window: &Window, change: Change<'_>, scratch: &mut Opaque);
    fn fall_silent(&self, state: &mut Opaque, time: i64);
    fn prefetch(&self, state: &Opaque) -> u64;
    fn answer(
        &self,
        state: &Opaque,
        window: &Window,
        question: Question<'_>,
        scratch: &mut Opaque,
        rows: &mut Rows,
    );
    fn is_due(&self, window: &Window) -> bool;
    fn trace(&self, state: &Opaque, numbers: &mut Vec<f64>);
    fn draw(&self, state: &Opaque, window: &Window, trace: &Trace, scratch: &mut Opaque) -> Vec<Panel>;
    fn capabilities(&self) -> &'static [Capability];
    fn anomaly_score(&self, state: &Opaque, window: &Window) -> Option<f64>;
    fn alerts<'a>(&'a self, state: &'a Opaque) -> Vec<Alert<'a>>;
    fn alert_details<'a>(&'a self, state: &'a Opaque, episode: i64) -> Option<AlertDetails<'a>>;
    fn identify(&self, state: &mut Opaque, key: &str, tags: Texts<'_>);
    fn silence(&self, state: &Opaque, planned: i64) -> Option<i64>;
    fn steer(
        &self,
        state: &mut Opaque,
        window: &Window,
        steering: Steering<'_>,
        scratch: &mut Opaque,
    ) -> bool;
    fn unlearned(&self, state: &Opaque) -> Vec<String>;
    fn forecast(
        &self,
        state: &Opaque,
        window: &Window,
        horizon: usize,
        scratch: &mut Opaque,
        rows: &mut Rows,
    );
    fn forecast_means(
        &self,
        state: &Opaque,
        window: &Window,
        horizon: usize,
        scratch: &mut Opaque,
        rows: &mut Rows,
    );
    fn distribution<'a>(
        &'a self,
        state: &'a Opaque,
        window: &'a Window,
    ) -> Option<Box<dyn Distribution + 'a>>;
    fn reference_values<'a>(&self, state: &'a Opaque, column: usize) -> Option<&'a [f64]>;
    fn mixture_parameters(
        &self,
        state: &Opaque,
        window: &Window,
        scratch: &mut Opaque,
    ) -> Option<(Vec<Column>, Rows)>;
    fn density_settings(&self) -> Option<DensitySettings>;
    fn mixture_settings(&self) -> Option<MixtureSettings>;
    fn save(&self, state: &Opaque, bytes: &mut Vec<u8>);
    /// Takes a state off the front of `bytes`, and migrates it if it has an earlier `version`.
    fn load(&self, bytes: &mut &[u8], version: u32, window: &Window) -> Result<Opaque, codec::Error>;
    fn rebuild(&self, saved: Opaque, window: &Window, changed: &[&str], scratch: &mut Opaque) -> Opaque;
    fn warm_start(&self, window: &Window, scratch: &mut Opaque) -> Opaque;
    fn suits(&self, state: &Opaque, window: &Window) -> bool;
}

const OWN: &str = "an estimator is only given what it made itself";

impl<E: Estimator> Erased for E {
    fn identity(&self) -> (&'static str, u32) {
        (E::NAME, E::VERSION)
    }

    fn start(&self) -> Opaque {
        Box::new(Estimator::start(self))
    }

    fn scratch(&self) -> Opaque {
        Box::new(E::Scratch::default())
    }

    fn learn(&self, state: &mut Opaque, window: &Window, change: Change<'_>, scratch: &mut Opaque) {
        Estimator::learn(
            self,
            state.downcast_mut().expect(OWN),
            window,
            change,
            scratch.downcast_mut().expect(OWN),
        );
    }

    fn prefetch(&self, state: &Opaque) -> u64 {
        Estimator::prefetch(self, state.downcast_ref().expect(OWN))
    }

    fn fall_silent(&self, state: &mut Opaque, time: i64) {
        Estimator::fall_silent(self, state.downcast_mut().expect(OWN), time);
    }

    fn answer(
        &self,
        state: &Opaque,
        window: &Window,
        question: Question<'_>,
        scratch: &mut Opaque,
        rows: &mut Rows,
    ) {
        Estimator::answer(
            self,
            state.downcast_ref().expect(OWN),
            window,
            question,
            scratch.downcast_mut().expect(OWN),
            rows,
        );
    }

    fn is_due(&self, window: &Window) -> bool {
        Estimator::is_due(self, window)
    }

    fn forecast_means(
        &self,
        state: &Opaque,
        window: &Window,
        horizon: usize,
        scratch: &mut Opaque,
        rows: &mut Rows,
    ) {
        let (state, scratch) = (state.downcast_ref().expect(OWN), scratch.downcast_mut().expect(OWN));
        Estimator::forecast_means(self, state, window, horizon, scratch, rows);
    }

    fn trace(&self, state: &Opaque, numbers: &mut Vec<f64>) {
        Estimator::trace(self, state.downcast_ref().expect(OWN), numbers);
    }

    fn draw(&self, state: &Opaque, window: &Window, trace: &Trace, scratch: &mut Opaque) -> Vec<Panel> {
        Estimator::draw(
            self,
            state.downcast_ref().expect(OWN),
            window,
            trace,
            scratch.downcast_mut().expect(OWN),
        )
    }

    fn capabilities(&self) -> &'static [Capability] {
        E::CAPABILITIES
    }

    fn anomaly_score(&self, state: &Opaque, window: &Window) -> Option<f64> {
        Estimator::anomaly_score(self, state.downcast_ref().expect(OWN), window)
    }

    fn alerts<'a>(&'a self, state: &'a Opaque) -> Vec<Alert<'a>> {
        Estimator::alerts(self, state.downcast_ref().expect(OWN))
    }

    fn alert_details<'a>(&'a self, state: &'a Opaque, episode: i64) -> Option<AlertDetails<'a>> {
        Estimator::alert_details(self, state.downcast_ref().expect(OWN), episode)
    }

    fn identify(&self, state: &mut Opaque, key: &str, tags: Texts<'_>) {
        Estimator::identify(self, state.downcast_mut().expect(OWN), key, tags);
    }

    fn silence(&self, state: &Opaque, planned: i64) -> Option<i64> {
        Estimator::silence(self, state.downcast_ref().expect(OWN), planned)
    }

    fn steer(
        &self,
        state: &mut Opaque,
        window: &Window,
        steering: Steering<'_>,
        scratch: &mut Opaque,
    ) -> bool {
        Estimator::steer(
            self,
            state.downcast_mut().expect(OWN),
            window,
            steering,
            scratch.downcast_mut().expect(OWN),
        )
    }

    fn unlearned(&self, state: &Opaque) -> Vec<String> {
        Estimator::unlearned(self, state.downcast_ref().expect(OWN))
    }

    fn forecast(
        &self,
        state: &Opaque,
        window: &Window,
        horizon: usize,
        scratch: &mut Opaque,
        rows: &mut Rows,
    ) {
        Estimator::forecast(
            self,
            state.downcast_ref().expect(OWN),
            window,
            horizon,
            scratch.downcast_mut().expect(OWN),
            rows,
        );
    }

    fn distribution<'a>(
        &'a self,
        state: &'a Opaque,
        window: &'a Window,
    ) -> Option<Box<dyn Distribution + 'a>> {
        Estimator::distribution(self, state.downcast_ref().expect(OWN), window)
    }

    fn reference_values<'a>(&self, state: &'a Opaque, column: usize) -> Option<&'a [f64]> {
        Estimator::reference_values(self, state.downcast_ref().expect(OWN), column)
    }

    fn mixture_parameters(
        &self,
        state: &Opaque,
        window: &Window,
        scratch: &mut Opaque,
    ) -> Option<(Vec<Column>, Rows)> {
        Estimator::mixture_parameters(
            self,
            state.downcast_ref().expect(OWN),
            window,
            scratch.downcast_mut().expect(OWN),
        )
    }

    fn density_settings(&self) -> Option<DensitySettings> {
        Estimator::density_settings(self)
    }

    fn mixture_settings(&self) -> Option<MixtureSettings> {
        Estimator::mixture_settings(self)
    }

    fn save(&self, state: &Opaque, bytes: &mut Vec<u8>) {
        codec::encode(state.downcast_ref::<E::State>().expect(OWN), bytes);
    }

    fn load(&self, bytes: &mut &[u8], version: u32, window: &Window) -> Result<Opaque, codec::Error> {
        let state: E::State = match version.cmp(&E::VERSION) {
            Ordering::Equal => codec::decode(bytes)?,
            Ordering::Less => codec::decode_with(Migration { estimator: self, version, window }, bytes)?,
            Ordering::Greater => {
                return Err(codec::Error::custom(format_args!(
                    "a later version of {} saved the state",
                    E::NAME
                )));
            }
        };
        Ok(Box::new(state))
    }

    fn rebuild(&self, saved: Opaque, window: &Window, changed: &[&str], scratch: &mut Opaque) -> Opaque {
        let saved = *saved.downcast().expect(OWN);
        Box::new(Estimator::rebuild(self, saved, window, changed, scratch.downcast_mut().expect(OWN)))
    }

    fn warm_start(&self, window: &Window, scratch: &mut Opaque) -> Opaque {
        Box::new(Estimator::warm_start(self, window, scratch.downcast_mut().expect(OWN)))
    }

    fn suits(&self, state: &Opaque, window: &Window) -> bool {
        Estimator::suits(self, state.downcast_ref().expect(OWN), window)
    }
}

/// Hands a deserializer to [`Estimator::migrate`].
struct Migration<'a, E> {
    estimator: &'a E,
    version: u32,
    window: &'a Window,
}

impl<'de, E: Estimator> DeserializeSeed<'de> for Migration<'_, E> {
    type Value = E::State;

    fn deserialize<D: Deserializer<'de>>(self, saved: D) -> Result<E::State, D::Error> {
        self.estimator.migrate(self.version, saved, self.window)
    }
}
