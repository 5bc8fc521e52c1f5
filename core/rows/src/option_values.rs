//! Reads the value of an option as people type it, after a flag or in a flow. An error says what to write.

use allcall_batch::Status;
use std::str::FromStr;
use std::time::Duration;

/// A span of time with its unit, as `300ms`, `1.5s` or `48h`.
pub fn duration(text: &str) -> Result<Duration, &'static str> {
    humantime::parse_duration(text).map_err(|_| "write a number and a unit, as in 300ms, 1.5s, 2m or 48h")
}

/// A time limit, where `0` and `none` lift it.
pub fn time_limit(text: &str) -> Result<Option<Duration>, &'static str> {
    if text.eq_ignore_ascii_case("none") {
        return Ok(None);
    }
    let limit = duration(text)?;
    Ok(if limit.is_zero() { None } else { Some(limit) })
}

/// A number of bytes, as `4MiB`, `500kB` or `1024`.
pub fn size(text: &str) -> Result<usize, &'static str> {
    let size: bytesize::ByteSize = text.trim().parse().map_err(|_| "write a size, as in 4MiB, 500kB or 1024")?;
    Ok(usize::try_from(size.as_u64()).unwrap_or(usize::MAX))
}

/// A whole number from 1.
pub fn count(text: &str) -> Result<usize, &'static str> {
    text.trim().parse().ok().filter(|&count| count > 0).ok_or("write a whole number, at least 1")
}

/// Calls in a second.
pub fn rate(text: &str) -> Result<f64, &'static str> {
    let rate = text.trim().trim_end_matches("/s").parse().ok();
    rate.filter(|rate: &f64| rate.is_finite() && *rate > 0.0).ok_or("write a number of calls a second, above 0")
}

/// A value of a type that parses itself. The error is its message alone, without a code.
pub fn parsed<T: FromStr<Err = Status>>(text: &str) -> Result<T, String> {
    text.parse().map_err(|error: Status| error.message().to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_needs_its_unit() {
        assert_eq!(duration("300ms"), Ok(Duration::from_millis(300)));
        assert_eq!(duration("1.5s"), Ok(Duration::from_millis(1500)));
        assert_eq!(duration("48h"), Ok(Duration::from_secs(48 * 3600)));
        for text in ["5", "-1s", "", "soon", "99999999999999999999999h"] {
            assert!(duration(text).is_err(), "{text}");
        }
        assert_eq!([time_limit("0"), time_limit("None")], [Ok(None), Ok(None)]);
    }

    #[test]
    fn sizes_are_binary_or_decimal() {
        assert_eq!([size("4MiB"), size("4MB"), size("1024")], [Ok(4 << 20), Ok(4_000_000), Ok(1024)]);
        assert!(size("-1").is_err() && size("big").is_err());
    }
}
