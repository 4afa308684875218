/// Moves a mean one step of `steps` toward a new value.
pub(super) fn approach(mean: &mut f64, value: f64, steps: u32) {
    *mean += (value - *mean) / f64::from(steps.max(1));
}
