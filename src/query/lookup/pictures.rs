//! The pictures that a key's operators draw of their own results, as plain shapes.
//!
//! The doc comments on types that derive `JsonSchema` are part of the OpenAPI document.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::chart::chart_time;
use crate::engine::KeyView;
use crate::{Clock, Layer, Mark, Panel, Tone};

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Pictures")]
pub(crate) struct KeyPictures {
    panels: Vec<PanelShapes>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Panel")]
struct PanelShapes {
    operator: String,
    /// What the axes show. Null is time, as in a portrait.
    x: Option<String>,
    y: String,
    dated: bool,
    layers: Vec<LayerShapes>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Layer")]
struct LayerShapes {
    label: String,
    /// Equal numbers have equal colours. Null is that of the records.
    series: Option<usize>,
    /// `line` and `dots` have x and y; `band` x, lower and upper; `boxes` left, bottom, right, top and opacity.
    mark: String,
    /// A number that is not finite is null.
    points: Vec<Vec<Option<f64>>>,
}

impl KeyPictures {
    pub(super) fn add(&mut self, operator: &str, key: &mut KeyView<'_>) {
        let clock = key.operator.schema().clock;
        for Panel { x, y, layers, .. } in key.picture() {
            let across = x.is_none().then_some(clock);
            let layers = layers.into_iter().filter_map(|layer| shapes(layer, across)).collect();
            self.panels.push(PanelShapes {
                operator: operator.to_owned(),
                x,
                y,
                dated: across == Some(Clock::Dates),
                layers,
            });
        }
    }
}

/// `clock` is that of the horizontal axis, if it shows time.
fn shapes(Layer { label, tone, mark, .. }: Layer, clock: Option<Clock>) -> Option<LayerShapes> {
    let (mark, numbers, width) = match &mark {
        Mark::Line(points) => ("line", points.as_flattened(), 2),
        Mark::Dots(points) => ("dots", points.as_flattened(), 2),
        Mark::Band(points) => ("band", points.as_flattened(), 3),
        Mark::Boxes(points) => ("boxes", points.as_flattened(), 5),
        _ => return None,
    };
    let place = |(index, &number): (usize, &f64)| match clock {
        _ if !number.is_finite() => None,
        Some(clock) if index == 0 || (index, width) == (2, 5) => Some(chart_time(number as i64, clock)),
        _ => Some(number),
    };
    Some(LayerShapes {
        label,
        series: if let Tone::Series(number) = tone { Some(number) } else { None },
        mark: mark.to_owned(),
        points: numbers.chunks(width).map(|point| point.iter().enumerate().map(place).collect()).collect(),
    })
}
