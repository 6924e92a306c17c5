//! The words of an agent's prose, for the readers of verdicts and ballots.

/// The words of `text` in lower case, without punctuation or markup. "Can't" is one word.
pub(crate) fn words(text: &str) -> Vec<String> {
    text.split(|sign: char| !sign.is_alphanumeric() && !matches!(sign, '\'' | '’'))
        .map(|word| word.replace('’', "'").trim_matches('\'').to_lowercase())
        .filter(|word| !word.is_empty())
        .collect()
}

/// Whether one of [`words`] denies what is near it.
pub(crate) fn is_negation(word: &str) -> bool {
    const NEGATIONS: [&str; 13] = [
        "not", "no", "never", "cannot", "cant", "dont", "wont", "neither", "nor", "unable",
        "refuse", "without", "nothing",
    ];
    NEGATIONS.contains(&word) || word.ends_with("n't")
}
