//! Settings that cannot work are refused by name.

use super::reference::folder;

#[test]
fn bad_settings_name_their_cause() {
    let folder = folder();
    for (flags, cause) in [
        ("smooth --by nope", "nope"),
        ("smooth --by x0,x0", "only once"),
        ("smooth --degree 6", "--degree"),
        ("smooth --by x0,x1,z,w,hit,count --degree 5", "more than 256 terms"),
        ("smooth --by x0 --bandwidth 2h", "needs time as the one predictor"),
        ("smooth --by x0,x1 --bandwidth 1,2,3", "one for each predictor (2)"),
        ("smooth --bandwidth 0", "a positive number"),
        ("smooth --bandwidth NaN", "a positive number"),
        ("smooth --bandwidth sj", "it must be cv, gcv"),
        ("smooth --bandwidth 1 --span 0.5", "only one of"),
        ("smooth --span 1.5", "at most 1"),
        ("smooth --neighbors 0", "--neighbors"),
        ("smooth --degree 2 --window 2", "at least 3 records"),
        ("smooth --by x0,x1 --metric 1,2,2,1", "positive semidefinite"),
        ("smooth --by x0,x1 --pairs x0:z", "from the predictors x0, x1"),
        ("smooth --family poisson --robust 2", "needs --family gaussian"),
        ("smooth --degree 0 --slopes", "has none"),
        ("rbf --centers 0", "--centers"),
        ("rbf --centers 257", "--centers"),
        ("rbf --by x0,x1 --centers-at 1,2,3", "give 2 numbers for each"),
        ("rbf --centers-at 1,2", "cannot be fixed in time"),
        ("rbf --refine --kernel uniform", "has a slope"),
        ("rbf --ridge NaN", "--ridge"),
        ("forecast --bandwidth 2h", "between values"),
        ("backtest smooth --inclusive", "before it is learned"),
        ("backtest smooth --fitted --folds 3", "does not predict records"),
    ] {
        println!("{flags}");
        folder.run(&format!("{flags} --value y train.csv")).fails_with(cause);
    }
    folder.run("smooth train.csv --value x0,y").fails_with("--by names predictors");
}
