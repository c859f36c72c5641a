//! Numbers as the page writes them.

use jiff::{SignedDuration, Timestamp};

/// Writes a size exactly, since a threshold may lie one byte past a power of two.
pub fn bytes(size: u64) -> String {
    let units = [(30, "GiB"), (20, "MiB"), (10, "KiB")];
    let whole = units.into_iter().find(|(power, _)| size > 0 && size.trailing_zeros() >= *power);
    let (power, unit) = whole.unwrap_or((0, "B"));
    format!("{}\u{a0}{unit}", size >> power)
}

/// Rounds to three significant figures, or to a whole number if that has more.
pub fn figure(value: f64) -> String {
    let magnitude = if value == 0.0 { 2.0 } else { value.abs().log10().floor() };
    match magnitude {
        -6.0..9.0 => format!("{value:.*}", (2.0 - magnitude).max(0.0) as usize),
        _ => format!("{value:.2e}"),
    }
}

/// How many times `base` a value is: `×1.12`.
pub fn change(value: f64, base: f64) -> Option<String> {
    Some(value / base).filter(|ratio| ratio.is_finite()).map(factor)
}

/// With the digits that a comparison's sentence has.
pub fn factor(ratio: f64) -> String {
    format!("×{}", crate::compare::times(ratio))
}

pub fn moment(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d %H:%M:%S UTC").to_string()
}

pub fn duration(time: SignedDuration) -> String {
    let seconds = time.unsigned_abs().as_secs().max(1);
    humantime::format_duration(std::time::Duration::from_secs(seconds)).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_exact_and_figures_short() {
        let sizes = [0, 1023, 4096, 4097, 3 << 20].map(|size| bytes(size).replace('\u{a0}', " "));
        assert_eq!(sizes, ["0 B", "1023 B", "4 KiB", "4097 B", "3 MiB"]);
        let figures = [0.0, 0.2345, 12.34, 6554.87, 1e300].map(figure);
        assert_eq!(figures, ["0", "0.234", "12.3", "6555", "1.00e300"]);
        assert_eq!([change(0.9, 1.0), change(1.0, 0.0)], [Some("×0.90".into()), None]);
    }
}
