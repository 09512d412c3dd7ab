//! The keys' figures as one SVG file.

mod axis;
mod chart;

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use plotters::prelude::*;

use crate::Clock;
use crate::error::Error;
use crate::record::Figure;

const WIDTH: u32 = 1100;

/// A file that is opened before the run, so that a bad path is found at once.
pub(crate) struct Plot {
    name: String,
    file: File,
    clock: Clock,
}

impl Plot {
    pub(crate) fn create(path: &Path, clock: Clock) -> Result<Self, Error> {
        let name = path.display().to_string();
        Ok(Self {
            file: File::options()
                .write(true)
                .create(true)
                .truncate(false)
                .open(path)
                .map_err(Error::io(&name))?,
            name,
            clock,
        })
    }

    /// Stacks all the panels. A figure's first one carries its key. With none, an earlier plot stays.
    pub(crate) fn write(mut self, figures: &[Figure]) -> Result<(), Error> {
        if figures.is_empty() && self.file.metadata().is_ok_and(|metadata| metadata.len() > 0) {
            return Ok(());
        }
        let mut svg = String::new();
        let drawn = draw(&mut svg, figures, self.clock).map_err(io::Error::other);
        drawn
            .and_then(|()| self.file.set_len(0))
            .and_then(|()| self.file.write_all(svg.as_bytes()))
            .map_err(Error::io(self.name))
    }
}

fn draw(svg: &mut String, figures: &[Figure], clock: Clock) -> chart::Drawn {
    let count = figures.iter().map(|figure| figure.panels.len()).sum::<usize>().max(1);
    let height = if count == 1 { 480 } else { 290 };
    let page = SVGBackend::with_string(svg, (WIDTH, height * count as u32)).into_drawing_area();
    page.fill(&WHITE)?;
    let mut areas = page.split_evenly((count, 1)).into_iter();
    for figure in figures {
        for ((index, panel), area) in figure.panels.iter().enumerate().zip(&mut areas) {
            chart::draw(&area, if index == 0 { &figure.key } else { "" }, panel, clock)?;
        }
    }
    page.present()
}
