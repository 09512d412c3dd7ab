//! Any estimator behind one trait object, so that the dataflow is compiled once.

use std::any::Any;

use crate::{
    Alert, Capability, Change, Column, Density, Distribution, Estimator, Mixture, Panel, Question, Rows,
    Trace, Window, codec,
};

/// An estimator's state or scratch space.
pub(super) type Opaque = Box<dyn Any + Send>;

/// [`Estimator`], without its types.
pub(super) trait Erased: Send + Sync {
    /// The name and version under which its state is saved.
    fn identity(&self) -> (&'static str, u32);
    fn start(&self) -> Opaque;
    fn scratch(&self) -> Opaque;
    fn learn(&self, state: &mut Opaque, window: &Window, change: Change<'_>, scratch: &mut Opaque);
    fn fall_silent(&self, state: &mut Opaque, time: i64);
    fn answer(
        &self,
        state: &Opaque,
        window: &Window,
        question: Question<'_>,
        scratch: &mut Opaque,
        rows: &mut Rows,
    );
    fn trace(&self, state: &Opaque, numbers: &mut Vec<f64>);
    fn draw(&self, state: &Opaque, window: &Window, trace: &Trace, scratch: &mut Opaque) -> Vec<Panel>;
    fn capabilities(&self) -> &'static [Capability];
    fn anomaly_score(&self, state: &Opaque, window: &Window) -> Option<f64>;
    fn alerts<'a>(&'a self, state: &'a Opaque) -> Vec<Alert<'a>>;
    fn forecast(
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
    fn density_settings(&self) -> Option<&Density>;
    fn mixture_settings(&self) -> Option<&Mixture>;
    fn save(&self, state: &Opaque, bytes: &mut Vec<u8>);
    fn load(&self, bytes: &mut &[u8]) -> Result<Opaque, codec::Error>;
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

    fn density_settings(&self) -> Option<&Density> {
        Estimator::density_settings(self)
    }

    fn mixture_settings(&self) -> Option<&Mixture> {
        Estimator::mixture_settings(self)
    }

    fn save(&self, state: &Opaque, bytes: &mut Vec<u8>) {
        codec::encode(state.downcast_ref::<E::State>().expect(OWN), bytes);
    }

    fn load(&self, bytes: &mut &[u8]) -> Result<Opaque, codec::Error> {
        Ok(Box::new(codec::decode::<E::State>(bytes)?))
    }
}
