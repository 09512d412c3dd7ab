//! Spectra: read from text, or generated.

use kernelflow::Record;
use rand::SeedableRng;
use rand_distr::{Distribution, Poisson};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::fit::Peak;

/// Each channel's shift and intensity.
pub struct Spectrum(pub Vec<(f64, f64)>);

impl Spectrum {
    /// A line has a shift and an intensity, with blanks, a comma or a semicolon between. Lines
    /// without numbers may come first, and `#` starts a comment.
    pub fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let mut channels: Vec<(f64, f64)> = Vec::new();
        for (line, at) in text.split(['\n', '\r']).zip(1..) {
            let line = line.split('#').next().unwrap_or_default();
            let words = line.split([' ', '\t', ',', ';']).map(|word| word.trim_matches('"'));
            let number = |word: &str| word.parse().ok().filter(|number: &f64| number.is_finite());
            match Vec::from_iter(words.filter(|word| !word.is_empty()).map(number))[..] {
                [Some(shift), Some(intensity)] => channels.push((shift, intensity)),
                [] => {}
                ref words if channels.is_empty() && words.iter().all(Option::is_none) => {}
                _ => return Err(format!("line {at}: expected just a shift and an intensity, not {line:?}")),
            }
        }
        let shifts = || channels.iter().map(|channel| channel.0);
        if !shifts().is_sorted() && !shifts().rev().is_sorted() {
            return Err("the first column must be the shift, in rising or falling order".into());
        }
        if channels.is_empty() { Err("it holds no channel".into()) } else { Ok(Self(channels)) }
    }

    /// Photon counts from 0 to 1000, of these peaks on a falling background that has the rest.
    pub fn generate(peaks: &[Peak], seed: u64) -> Self {
        const PHOTONS: f64 = 2e6;
        const STEP: f64 = 2.5;
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let background = 1.0 - peaks.iter().map(|peak| peak.share).sum::<f64>();
        let channel = |shift: f64| {
            let height = |peak: &Peak| {
                let z = (shift - peak.position) / peak.width;
                peak.share * (-0.5 * z * z).exp() / (peak.width * std::f64::consts::TAU.sqrt())
            };
            let density = background * (1.5e-3 - 1e-6 * shift) + peaks.iter().map(height).sum::<f64>();
            (shift, Poisson::new(PHOTONS * STEP * density).expect("the rate is positive").sample(&mut random))
        };
        Self((0..=400).map(|index| STEP * f64::from(index)).map(channel).collect())
    }

    /// A record for each channel. An intensity below 0 counts as 0.
    pub fn records(&self, time: i64) -> impl Iterator<Item = Record> {
        self.0.iter().map(move |&(shift, intensity)| {
            let mut record = Record::new("instrument", time, [shift, self.0.len() as f64]);
            record.weight = intensity.max(0.0);
            record
        })
    }
}

/// A sample that is being heated: one peak moves and broadens, and another grows at the third's cost.
pub fn heated(step: u64) -> [Peak; 3] {
    let step = step as f64;
    [
        Peak { position: 250.0 - 2.0 * step, width: 20.0 + 0.5 * step, share: 0.2 },
        Peak { position: 600.0, width: 35.0, share: 0.1 + 0.01 * step },
        Peak { position: 720.0, width: 25.0, share: 0.3 - 0.01 * step },
    ]
}
