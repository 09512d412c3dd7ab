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

/// The width of the page, in pixels.
const PAGE_WIDTH: u32 = 1100;
/// The height of a panel that is alone on the page, in pixels.
const SINGLE_PANEL_HEIGHT: u32 = 480;
/// The height of each of several panels, in pixels.
const STACKED_PANEL_HEIGHT: u32 = 290;

/// A file that is opened before the run, so that a bad path is found at once.
pub(crate) struct Plot {
    name: String,
    file: File,
    clock: Clock,
}

impl Plot {
    pub(crate) fn create(path: &Path, clock: Clock) -> Result<Self, Error> {
        let name = path.display().to_string();
        let file =
            File::options().write(true).create(true).truncate(false).open(path).map_err(Error::io(&name))?;
        Ok(Self { name, file, clock })
    }

    /// Writes the panels of all the figures, one below another. Without figures, an earlier plot is kept.
    pub(crate) fn write(mut self, figures: &[Figure]) -> Result<(), Error> {
        if figures.is_empty() && self.file.metadata().is_ok_and(|metadata| metadata.len() > 0) {
            return Ok(());
        }
        self.overwrite(figures).map_err(Error::io(self.name))
    }

    fn overwrite(&mut self, figures: &[Figure]) -> io::Result<()> {
        let svg = to_svg(figures, self.clock)?;
        self.file.set_len(0)?;
        self.file.write_all(svg.as_bytes())
    }
}

/// The panels of all the figures, one below another.
pub(crate) fn to_svg(figures: &[Figure], clock: Clock) -> io::Result<String> {
    let mut svg = String::new();
    draw(&mut svg, figures, clock).map_err(io::Error::other)?;
    Ok(svg)
}

fn draw(svg: &mut String, figures: &[Figure], clock: Clock) -> chart::DrawResult {
    let panels = figures.iter().map(|figure| figure.panels.len()).sum::<usize>().max(1);
    let panel_height = if panels == 1 { SINGLE_PANEL_HEIGHT } else { STACKED_PANEL_HEIGHT };
    let page = SVGBackend::with_string(svg, (PAGE_WIDTH, panel_height * panels as u32)).into_drawing_area();
    page.fill(&WHITE)?;
    let mut areas = page.split_evenly((panels, 1)).into_iter();
    for figure in figures {
        for ((index, panel), area) in figure.panels.iter().enumerate().zip(&mut areas) {
            let title = if index == 0 { &figure.key } else { "" };
            chart::draw(&area, title, panel, clock)?;
        }
    }
    page.present()
}
