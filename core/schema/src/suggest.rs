//! Suggestions for names that are nearly right.

/// Comparing costs the product of the lengths, and no real name is longer.
const LONGEST: usize = 256;

/// The end of a message about the unknown `name`: the nearest of `known`, or all of them if they are few.
pub fn hint(name: &str, known: impl IntoIterator<Item = String>) -> String {
    let known: Vec<String> = known.into_iter().collect();
    match nearest(name, &known) {
        Some(near) => format!("; did you mean `{near}`?"),
        None if (1..=8).contains(&known.len()) => format!("; it has {}", known.join(", ")),
        None => String::new(),
    }
}

/// The known name that `name` is a slip for: a typing error, another spelling, or without its package.
pub fn nearest<'a>(name: &str, known: &'a [String]) -> Option<&'a String> {
    let last_part = |name: &str| folded(name.rsplit('.').next().unwrap_or(name));
    let (whole, last) = (folded(name), last_part(name));
    if whole.len() > LONGEST {
        return None;
    }
    let allowed = (last.len() / 3).clamp(1, 3);
    let scored = known.iter().filter(|candidate| candidate.len() <= LONGEST).filter_map(|candidate| {
        let of_whole = strsim::osa_distance(&whole, &folded(candidate));
        let of_last = strsim::osa_distance(&last, &last_part(candidate));
        let distance = of_whole.min(of_last);
        (distance <= allowed && distance < last.len()).then_some(((distance, of_whole), candidate))
    });
    scored.min().map(|(_, candidate)| candidate)
}

/// A name without its letter case and the marks between its words.
pub fn folded(name: &str) -> String {
    name.chars().filter(|mark| !matches!(mark, '_' | '-' | ' ')).map(|letter| letter.to_ascii_lowercase()).collect()
}
