//! Frames of atoms: read from extended XYZ, or simulated.

use kernelflow::Record;

use crate::descriptor::{Atom, dot};

/// The first columns of an atom's line.
const COLUMNS: &str = "species:S:1:pos:R:3";

#[derive(Clone, Default)]
pub struct Trajectory {
    /// The elements' symbols, in order of appearance.
    pub elements: Vec<String>,
    pub frames: Vec<Frame>,
}

#[derive(Clone)]
pub struct Frame {
    pub atoms: Vec<Atom>,
    pub energy: f64,
}

/// The value of `key=value` or `key="a value"` in a frame's comment line.
fn property<'a>(comment: &'a str, key: &str) -> Option<&'a str> {
    let starts = comment.match_indices('=').map(|(at, _)| comment.split_at(at));
    let mut named = starts.filter(|(before, _)| {
        before.rsplit(char::is_whitespace).next().is_some_and(|name| name.eq_ignore_ascii_case(key))
    });
    let value = &named.next()?.1[1..];
    value.strip_prefix('"').map_or(value.split_whitespace().next(), |quoted| quoted.split('"').next())
}

fn number(word: &str) -> Option<f64> {
    word.parse().ok().filter(|number: &f64| number.is_finite())
}

impl Trajectory {
    /// A frame is a line with its number of atoms, a line with `energy=`, and a line for each atom
    /// that starts with its symbol and position.
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut trajectory = Self::default();
        let mut lines = text.trim_start_matches('\u{feff}').lines().zip(1..);
        while let Some((line, at)) = lines.find(|(line, _)| !line.trim().is_empty()) {
            let count = line.trim().parse().ok().filter(|&count: &usize| count > 0);
            let count = count.ok_or(format!("line {at}: expected a frame's number of atoms"))?;
            let mut next = || lines.next().ok_or(format!("line {at}: the file ends within this frame"));
            let (comment, at) = next()?;
            let periodic = |flags: &str| flags.contains(['T', 't', '1']);
            if property(comment, "pbc").map_or(property(comment, "lattice").is_some(), periodic) {
                return Err(format!("line {at}: periodic cells are not supported"));
            }
            if property(comment, "properties").is_some_and(|columns| !columns.starts_with(COLUMNS)) {
                return Err(format!("line {at}: Properties must start with {COLUMNS}"));
            }
            let energy = property(comment, "energy").and_then(number);
            let energy = energy.ok_or(format!("line {at}: expected energy=NUMBER"))?;
            let atoms = (0..count).map(|_| {
                let (line, at) = next()?;
                trajectory.atom(line).ok_or(format!("line {at}: expected a symbol and three coordinates"))
            });
            let atoms = atoms.collect::<Result<_, _>>()?;
            trajectory.frames.push(Frame { atoms, energy });
        }
        if trajectory.frames.is_empty() { Err("it holds no frame".into()) } else { Ok(trajectory) }
    }

    fn atom(&mut self, line: &str) -> Option<Atom> {
        let mut words = line.split_whitespace();
        let symbol = words.next()?;
        let position = [number(words.next()?)?, number(words.next()?)?, number(words.next()?)?];
        let element = self.elements.iter().position(|known| known == symbol).unwrap_or_else(|| {
            self.elements.push(symbol.to_owned());
            self.elements.len() - 1
        });
        Some(Atom { element, position })
    }

    /// A record for each atom, at its frame's number.
    pub fn records(&self) -> impl Iterator<Item = Record> {
        self.frames.iter().zip(0..).flat_map(|(Frame { atoms, energy }, time)| {
            atoms.iter().map(move |&Atom { element, position: [x, y, z] }| {
                Record::new("trajectory", time, [x, y, z, element as f64, atoms.len() as f64, *energy])
            })
        })
    }

    /// Five atoms of unit mass that vibrate under a Morse potential, by the leapfrog method.
    /// The first is struck just before the frame `struck`.
    pub fn simulate(frames: usize, struck: usize) -> Self {
        const STEP: f64 = 0.02;
        let start = [[0.0, 0.1, 1.3], [0.1, 0.0, -1.2], [0.9, 0.0, 0.1], [-0.4, 0.8, 0.0], [-0.5, -0.7, 0.0]];
        let atom = |(index, position)| Atom { element: usize::from(index > 1), position };
        let mut atoms = Vec::from_iter(start.into_iter().enumerate().map(atom));
        let mut velocities = [[0.0; 3]; 5];
        let frames = (0..frames).map(|frame| {
            velocities[0][2] += if frame == struck { 1.6 } else { 0.0 };
            for _ in 0..25 {
                let forces = morse(&atoms).1;
                for ((atom, velocity), force) in atoms.iter_mut().zip(&mut velocities).zip(forces) {
                    *velocity = [0, 1, 2].map(|axis| velocity[axis] + STEP * force[axis]);
                    atom.position = [0, 1, 2].map(|axis| atom.position[axis] + STEP * velocity[axis]);
                }
            }
            Frame { atoms: atoms.clone(), energy: morse(&atoms).0 }
        });
        Self { elements: vec!["A".into(), "B".into()], frames: frames.collect() }
    }
}

/// The potential energy, and the force on each atom.
fn morse(atoms: &[Atom]) -> (f64, Vec<[f64; 3]>) {
    const BOND: f64 = 1.5;
    const STIFFNESS: f64 = 1.5;
    let (mut energy, mut forces) = (0.0, vec![[0.0; 3]; atoms.len()]);
    for (a, b) in (0..atoms.len()).flat_map(|a| (0..a).map(move |b| (a, b))) {
        let offset = [0, 1, 2].map(|axis| atoms[a].position[axis] - atoms[b].position[axis]);
        let distance = dot(&offset, &offset).sqrt();
        let depth = if atoms[a].element == atoms[b].element { 0.7 } else { 1.0 };
        let decay = (STIFFNESS * (BOND - distance)).exp();
        energy += depth * decay * (decay - 2.0);
        let push = 2.0 * depth * STIFFNESS * decay * (decay - 1.0) / distance;
        for (axis, offset) in offset.into_iter().enumerate() {
            forces[a][axis] += push * offset;
            forces[b][axis] -= push * offset;
        }
    }
    (energy, forces)
}
