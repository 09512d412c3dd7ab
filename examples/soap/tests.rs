//! Agreement with dscribe and scikit-learn, the symmetries, and what the engine adds.

use nalgebra::{Rotation3, Vector3};

use super::*;
use crate::descriptor::{Atom, Basis, dot};

fn options(flags: &str) -> Options {
    Options::parse_from(["soap"].into_iter().chain(flags.split_whitespace()))
}

fn fixture() -> Trajectory {
    Trajectory::parse(include_str!("fixture/frames.xyz")).unwrap()
}

fn numbers(line: &str) -> Vec<f64> {
    line.split(',').map(|cell| cell.trim().parse().unwrap()).collect()
}

fn assert_close(actual: impl IntoIterator<Item = f64>, expected: &[f64], tolerance: f64) {
    let actual = Vec::from_iter(actual);
    assert_eq!(actual.len(), expected.len());
    let worst = actual.iter().zip(expected).map(|(a, b)| (a - b).abs()).max_by(f64::total_cmp).unwrap();
    assert!(worst <= tolerance, "off by {worst:e}: {actual:?} is not {expected:?}");
}

#[test]
fn kernels_agree_with_dscribe() {
    let Trajectory { elements, frames } = fixture();
    for line in include_str!("fixture/kernels.csv").lines().map(numbers) {
        let [radial, degree, cutoff, sigma, ref expected @ ..] = line[..] else { panic!("a short line") };
        let basis = Basis::new(elements.len(), radial as usize, degree as usize, cutoff, sigma);
        let [first, second] = [&frames[0].atoms, &frames[1].atoms]
            .map(|atoms| Vec::from_iter(atoms.iter().map(|atom| basis.describe(atom.position, atoms))));
        assert_close(first.iter().flat_map(|a| second.iter().map(|b| dot(a, b))), expected, 1e-6);
    }
}

#[test]
fn energies_and_novelties_agree_with_a_refit_on_each_window() {
    let frames = summarise(&options("--frames 4 --ridge 1e-3").analyse(&fixture()).unwrap());
    let ours = frames.iter().flat_map(|frame| [frame.predicted, frame.atom as f64, frame.novelty]);
    assert_close(ours, &Vec::from_iter(include_str!("fixture/fits.csv").lines().flat_map(numbers)), 1e-6);
}

#[test]
fn rotating_moving_and_reordering_each_frame_changes_nothing() {
    let (plain, mut moved) = (fixture(), fixture());
    for (index, frame) in moved.frames.iter_mut().enumerate() {
        let rotation = Rotation3::from_euler_angles(0.3 + index as f64, 1.1, -2.0 * index as f64);
        for atom in &mut frame.atoms {
            atom.position = (rotation * Vector3::from(atom.position) + Vector3::new(5.0, -3.0, 0.7)).into();
        }
        frame.atoms.rotate_left(index % 5);
        frame.atoms.reverse();
    }
    let [expected, mut actual] = [plain, moved].map(|trajectory| options("").analyse(&trajectory).unwrap());
    for (index, atoms) in actual.chunk_by_mut(|a, b| a.time == b.time).enumerate() {
        atoms.reverse();
        atoms.rotate_right(index % 5);
    }
    let cells = |rows: Vec<Row>| rows.into_iter().flat_map(|row| row.cells).filter_map(|cell| cell.number());
    assert_close(cells(actual), &Vec::from_iter(cells(expected)), 1e-9);
}

#[test]
fn a_neighbour_fades_out_smoothly_at_the_cutoff() {
    let basis = Basis::new(1, 6, 4, 4.0, 0.4);
    let with_neighbour_at = |x: f64| {
        basis.describe([0.0; 3], &[0.0, -1.0, x].map(|x| Atom { element: 0, position: [x, 0.0, 0.0] }))
    };
    let change = |x: f64| {
        let pairs = with_neighbour_at(x).into_iter().zip(with_neighbour_at(9.0));
        pairs.map(|(a, b)| (a - b).abs()).sum::<f64>()
    };
    // A tenth of the way in has a hundredth of the effect, so the force has no jump.
    assert_close([change(3.999) / change(3.99), change(4.0)], &[0.01, 0.0], 1e-3);
}

#[test]
fn a_simulated_clusters_energy_is_learned_and_a_blow_stands_out() {
    let frames = summarise(&options("").analyse(&Trajectory::simulate(62, 60)).unwrap());
    let (calm, struck) = (&frames[30..59], &frames[59]);
    let (error, spread) = errors(calm);
    assert!(error < 0.25 * spread, "{error} of {spread}");
    assert_eq!((struck.frame, struck.atom), (60, 0));
    assert!(calm.iter().all(|frame| frame.novelty < 0.5 * struck.novelty));
}

#[test]
fn a_restart_within_a_frame_changes_no_bit_and_the_state_stays_bounded() {
    let (trajectory, options) = (Trajectory::simulate(12, 6), options("--frames 3"));
    let operator = options.operator(&trajectory).unwrap();
    let (mut runner, mut rows, mut sizes) = (Runner::new(&operator), Vec::new(), Vec::new());
    for record in trajectory.records() {
        rows.extend(runner.push([record]).0);
        sizes.push(runner.save().len());
        runner = Runner::restore(&operator, &runner.save()).unwrap();
    }
    assert_eq!(rows, options.analyse(&trajectory).unwrap());
    assert!(sizes[59] < sizes[29] * 21 / 20, "{sizes:?}");
}

#[test]
fn bad_files_and_settings_are_refused_with_their_cause() {
    for (text, cause) in [
        ("", "no frame"),
        ("two\n", "line 1: expected a frame's number"),
        ("2\nenergy=1\nH 0 0 0\n", "line 1: the file ends"),
        ("1\nfree_energy=1\nH 0 0 0\n", "line 2: expected energy"),
        ("1\nenergy=1 pbc=\"F T F\"\nH 0 0 0\n", "line 2: periodic"),
        ("1\nenergy=1 Properties=species:S:1:forces:R:3:pos:R:3\n", "line 2: Properties"),
        ("1\nenergy=1\nH 0 NaN 0\n", "line 3: expected a symbol"),
    ] {
        assert!(Trajectory::parse(text).is_err_and(|error| error.contains(cause)), "{cause}");
    }
    assert!(
        options("--sigma 0.01").operator(&fixture()).is_err_and(|error| error.to_string().contains("sigma"))
    );
}
