//! The settings that make two runs the same job, and how a refusal learns which of them differ.
//!
//! A stamp has one hash of them all, which decides. It also has a *clue* for each that is given, which only explains: a
//! capital letter and three hex digits of a hash, as in `M4f2` for a method.

use xxhash_rust::xxh3::Xxh3;

pub(crate) const ADDRESSES: &str = "the list of addresses";
pub(crate) const METHOD: &str = "the method";
/// The letter of the clue to the input's bytes.
const INPUT: char = 'I';

/// Each setting's letter. Result files hold these, so a letter never changes its meaning.
const LETTERS: [(char, &str); 24] = [
    ('A', ADDRESSES),
    ('B', "--bytes"),
    ('C', "--cross"),
    ('D', "-d"),
    ('E', "--each"),
    ('F', "--message-format"),
    ('G', "--paginate"),
    ('H', "--shard"),
    ('J', "--map"),
    ('K', "--key"),
    ('L', "--calls"),
    ('M', METHOD),
    ('N', "--next"),
    ('O', "--proto-names"),
    ('P', "--keep"),
    ('Q', "--each-ip"),
    ('R', "--raw"),
    ('S', "--select"),
    ('T', "--batch"),
    ('U', "--feed"),
    ('V', "--spread"),
    ('W', "the flow"),
    ('X', "--expect"),
    ('Z', "--max-messages"),
];

/// What decides which calls a job makes, and what their rows hold.
pub(crate) struct Settings {
    /// Each setting that is given, with its value. One that may be repeated is here each time.
    pub(crate) given: Vec<(String, String)>,
    /// The list that version 1 hashed, or the name of a setting that version 1 did not have.
    pub(crate) version_1: Result<Vec<String>, String>,
}

impl Settings {
    /// The hash of them all.
    pub(super) fn hash(&self) -> u64 {
        let mut given = Vec::from_iter(&self.given);
        given.sort_by_key(|(name, _)| name);
        hasher(given.into_iter().flat_map(|(name, value)| [name, value])).digest()
    }

    pub(super) fn clues(&self) -> String {
        let of_setting = |(letter, name): (char, &str)| {
            let mut values = self.given.iter().filter(|(given, _)| given == name).map(|(_, value)| value).peekable();
            values.peek().is_some().then(|| clue(letter, hasher(values).digest()))
        };
        LETTERS.into_iter().filter_map(of_setting).collect()
    }
}

/// A hasher that has taken each of `texts`, after its length.
pub(super) fn hasher<'a>(texts: impl IntoIterator<Item = &'a String>) -> Xxh3 {
    let mut hasher = Xxh3::new();
    for text in texts {
        hasher.update(&(text.len() as u64).to_le_bytes());
        hasher.update(text.as_bytes());
    }
    hasher
}

pub(super) fn input_clue(hash: u64) -> String {
    clue(INPUT, hash)
}

fn clue(letter: char, hash: u64) -> String {
    format!("{letter}{:03x}", hash & 0xfff)
}

/// Says how a job with the clues `now` differs from one with the clues `earlier`.
pub(super) fn difference(earlier: &str, now: &str) -> String {
    let find = |letter| [earlier, now].map(|clues| clues.split_once(letter).map(|(_, rest)| rest.get(..3)));
    let has_changed = |letter| matches!(find(letter), [one, other] if one != other);
    // Two changes only follow from others, and are not named: --spread takes the addresses out of the stamp, and --key
    // takes the input out.
    let is_implied = |letter| (letter == 'A' && has_changed('V')) || (letter == INPUT && has_changed('K'));
    let describe = |(letter, name): (char, &str)| match find(letter) {
        _ if !has_changed(letter) || is_implied(letter) => None,
        [Some(_), Some(_)] => Some(format!("{name} differs")),
        [Some(_), None] => Some(format!("{name} was given then, and is not now")),
        [None, _] => Some(format!("{name} is given now, and was not then")),
    };
    let settings = Vec::from_iter(LETTERS.into_iter().filter_map(describe)).join("; ");
    match (settings.is_empty(), has_changed(INPUT) && !is_implied(INPUT)) {
        (false, false) => format!("it holds the results of another job: {settings}"),
        (false, true) => format!("it holds the results of another job: {settings}; the input differs"),
        (true, true) => {
            "it holds the results of different input; only a job that was begun with --key COLUMN can take changed rows"
                .to_owned()
        }
        // One change in 4,096 leaves its clue as it was.
        (true, false) => "it holds the results of other settings or different input".to_owned(),
    }
}
