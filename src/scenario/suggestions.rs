//! Parts of error messages: quoted input, spelling suggestions and lists of valid values.

const MAX_QUOTED_CHARACTERS: usize = 80;
const MAX_COMPARED_CHARACTERS: usize = 256;
const MAX_LISTED_CHOICES: usize = 50;
const MIN_SIMILARITY: f64 = 0.6;

/// Puts `text` in backticks, truncated to `MAX_QUOTED_CHARACTERS`.
pub fn quote_text(text: &str) -> String {
    match text.char_indices().nth(MAX_QUOTED_CHARACTERS) {
        Some((end, _)) => format!("`{}…`", &text[..end]),
        None => format!("`{text}`"),
    }
}

/// Returns "; did you mean `x`?" for the candidate most similar to `name`, or an empty string if
/// none is similar.
pub fn format_suggestion(
    name: &str,
    candidates: impl IntoIterator<Item = impl AsRef<str>>,
) -> String {
    let name: String = normalize_name(name).chars().take(MAX_COMPARED_CHARACTERS).collect();
    let best_match = candidates
        .into_iter()
        .map(|candidate| (compute_similarity(&name, candidate.as_ref()), candidate))
        .filter(|(similarity, _)| *similarity >= MIN_SIMILARITY)
        .reduce(|best, next| if next.0 > best.0 { next } else { best });
    match best_match {
        Some((_, candidate)) => format!("; did you mean `{}`?", candidate.as_ref()),
        None => String::new(),
    }
}

/// From 0 to 1. A substring match always reaches [`MIN_SIMILARITY`].
fn compute_similarity(normalized_name: &str, candidate: &str) -> f64 {
    let candidate = normalize_name(candidate);
    let similarity = strsim::normalized_damerau_levenshtein(normalized_name, &candidate);
    let is_substring = normalized_name.len().min(candidate.len()) >= 3
        && (candidate.contains(normalized_name) || normalized_name.contains(&candidate));
    if is_substring { MIN_SIMILARITY + (1.0 - MIN_SIMILARITY) * similarity } else { similarity }
}

/// Returns a suggestion for `name`, or lists the candidates if none is similar.
pub fn format_choices(name: &str, candidates: &[impl AsRef<str>]) -> String {
    let suggestion = format_suggestion(name, candidates);
    if !suggestion.is_empty() || candidates.is_empty() {
        return suggestion;
    }
    let listed: Vec<_> = candidates.iter().take(MAX_LISTED_CHOICES).map(AsRef::as_ref).collect();
    let ellipsis = if candidates.len() > listed.len() { ", …" } else { "" };
    format!("; expected one of {}{ellipsis}", listed.join(", "))
}

/// Returns "unknown KIND `name`", followed by a suggestion if there is one.
pub(super) fn format_unknown_name(
    kind: &str,
    name: &str,
    candidates: impl IntoIterator<Item: AsRef<str>>,
) -> String {
    format!("unknown {kind} {}{}", quote_text(name), format_suggestion(name, candidates))
}

/// Removes case and separators, so that `STREAMING_PULL` equals `streaming-pull`.
pub(super) fn normalize_name(name: &str) -> String {
    name.replace(['-', '_', ' '], "").to_lowercase()
}
