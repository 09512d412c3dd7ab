//! The peaks that made generated spectra must be found again.

use kernelflow::Status;

use super::*;
use crate::fit::Peak;

/// Saves and restores the runner after every spectrum.
fn analyse(peaks: usize, spectra: impl IntoIterator<Item = Spectrum>) -> Vec<Row> {
    let operator = operator(peaks).unwrap();
    let (mut runner, mut rows) = (Runner::new(&operator), Vec::new());
    for (spectrum, time) in spectra.into_iter().zip(0..) {
        rows.extend(runner.push(spectrum.records(time)).0);
        runner = Runner::restore(&operator, &runner.save()).unwrap();
    }
    [rows, runner.finish().0].concat()
}

fn assert_found(rows: &[Row], peaks: &[Peak]) {
    assert_eq!(rows.len(), peaks.len());
    for (row, peak) in rows.iter().zip(peaks) {
        let [position, width, share] = [1, 2, 3].map(|column| row.cells[column].number().unwrap());
        let errors =
            [(position - peak.position) / peak.width, width / peak.width - 1.0, share / peak.share - 1.0];
        assert!(errors.iter().all(|error| error.abs() < 0.03), "{row:?} is not {peak:?}");
        assert_eq!(row.status, Status::OK);
    }
}

fn heating(steps: std::ops::Range<u64>) -> impl Iterator<Item = Spectrum> {
    steps.map(|step| Spectrum::generate(&heated(step), step))
}

#[test]
fn peaks_are_followed_as_they_move_broaden_and_trade_shares() {
    assert_found(&analyse(3, heating(0..20)), &Vec::from_iter((0..20).flat_map(heated)));
}

#[test]
fn a_warm_start_takes_fewer_steps_to_the_same_fit() {
    let (warm, cold) = (analyse(3, heating(0..2)).split_off(3), analyse(3, heating(1..2)));
    let number = |row: &Row, column: usize| row.cells[column].number().unwrap();
    assert!(number(&warm[0], 5) < 0.5 * number(&cold[0], 5), "{warm:?} {cold:?}");
    assert!(warm.iter().zip(&cold).all(|(warm, cold)| (number(warm, 1) - number(cold, 1)).abs() < 0.02));
}

#[test]
fn a_peak_that_is_cut_off_keeps_its_position_and_width() {
    let peak = Peak { position: 40.0, width: 40.0, share: 0.5 };
    // A normal distribution has 84.13% of its mass above one deviation below its mean.
    let seen = Peak { share: 0.8413 / 1.8413, ..peak };
    assert_found(&analyse(1, [Spectrum::generate(&[peak], 1)]), &[seen]);
}

#[test]
fn uneven_channels_in_any_order_give_the_same_peaks() {
    let channels = Spectrum::generate(&heated(0), 0).0.into_iter().enumerate().rev();
    let thinned = channels.filter(|(index, _)| index % 2 == 0 || *index > 240).map(|(_, channel)| channel);
    assert_found(&analyse(3, [Spectrum(thinned.collect())]), &heated(0));
}

#[test]
fn a_peak_that_has_vanished_is_sought_elsewhere() {
    let [before, after] = [150.0, 850.0].map(|position| [Peak { position, width: 10.0, share: 0.3 }]);
    let rows = analyse(1, [Spectrum::generate(&before, 1), Spectrum::generate(&after, 2)]);
    assert_found(&rows, &[before[0], after[0]]);
}

#[test]
fn a_dark_or_tiny_spectrum_gets_a_status_and_spoils_nothing() {
    let dark = Spectrum((0..50).map(|index| (f64::from(index), -1.0)).collect());
    let rows = analyse(3, heating(0..1).chain([dark, Spectrum(vec![(1.0, 1.0)])]).chain(heating(1..2)));
    assert!(rows[3..5].iter().all(|row| row.status == Status::NO_SUPPORT));
    assert_found(&rows[5..], &heated(1));
}

#[test]
fn a_file_may_have_a_heading_and_comments_but_no_bad_line() {
    let spectrum = Spectrum::parse("\u{feff}# glass\r\nshift,counts\r\n1, 2\r\n\r\n3\t4 # dim\r\n");
    assert_eq!(spectrum.unwrap().0, [(1.0, 2.0), (3.0, 4.0)]);
    let spectrum = Spectrum::parse("Glass\rshift;counts\r\"3\";\"4\"\r1;2\r;\r");
    assert_eq!(spectrum.unwrap().0, [(3.0, 4.0), (1.0, 2.0)]);
    assert!(Spectrum::parse("5 1\n9 2\n6 3\n").is_err_and(|error| error.contains("first column")));
    for text in ["\nNaN 2\n", "1 2\n3\n", "1 2\n3 NaN\n", "1 2\n3,5 4,5\n"] {
        assert!(Spectrum::parse(text).is_err_and(|error| error.starts_with("line 2")), "{text}");
    }
}
