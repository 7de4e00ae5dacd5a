mod accuracy;
mod gates;
mod regressions;
mod settings;
mod trends;

use super::{Comparison, Tolerance};
use crate::{outcome::Run, report::tests::fixtures::build_results};

const DEFAULT_TOLERANCE: Tolerance = Tolerance::DEFAULT;

fn compare_runs(
    base: impl IntoIterator<Item = Run>,
    new: impl IntoIterator<Item = Run>,
) -> Comparison {
    Comparison::from_results(&build_results(base), &build_results(new), DEFAULT_TOLERANCE)
}

fn render_text(comparison: &Comparison) -> String {
    anstream::adapter::strip_str(&comparison.render_for_terminal()).to_string()
}
