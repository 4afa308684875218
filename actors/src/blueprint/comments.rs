//! Guards scripts against Jinja comments. Jinja silently drops everything from `{#` to the next
//! `#}`, and scripts use those characters for other things.

/// Escapes each shell `${#` in the template, so that it is sent as written. The error is the line
/// of a `{#` that may not be meant as a comment.
pub(super) fn guard(source: &str) -> Result<String, usize> {
    let (mut guarded, mut rest) = (String::new(), source);
    while let Some(brace) = rest.find('{') {
        guarded += &rest[..brace];
        rest = &rest[brace..];
        if rest.starts_with("{#") && guarded.ends_with('$') {
            guarded += "{{ '{#' }}";
            rest = &rest[2..];
            continue;
        }
        let (piece, after) = rest.split_at(length_of_piece(rest));
        if piece.starts_with("{#") && is_doubtful(piece, &guarded) {
            return Err(guarded.matches('\n').count() + 1);
        }
        guarded += piece;
        rest = after;
    }
    Ok(guarded + rest)
}

/// The length of the expression, tag, raw block, comment or lone brace that `text` begins with.
fn length_of_piece(text: &str) -> usize {
    let through = |closer: &str| text[2..].find(closer).map_or(text.len(), |at| at + 4);
    match text.get(..2) {
        Some("{{") => through("}}"),
        Some("{#") => through("#}"),
        Some("{%") if is_tag(text, "raw") => {
            let mut tags = text.match_indices("{%").map(|(at, _)| at);
            let end = tags.find(|at| is_tag(&text[*at..], "endraw"));
            end.unwrap_or(text.len())
        }
        Some("{%") => through("%}"),
        _ => 1,
    }
}

fn is_tag(text: &str, name: &str) -> bool {
    let is_padding = |letter: char| letter.is_whitespace() || letter == '-' || letter == '+';
    let after_name = text[2..].trim_start_matches(is_padding).strip_prefix(name);
    after_name.is_some_and(|it| it.trim_start_matches(is_padding).starts_with("%}"))
}

/// Whether the comment may be unintended: it holds another `{#`, or starts mid-line and spans
/// lines.
fn is_doubtful(comment: &str, before: &str) -> bool {
    let holds_another = comment[2..].replace("${#", "").contains("{#");
    let line_so_far = before.rsplit('\n').next().unwrap_or_default();
    holds_another || (comment.contains('\n') && !line_so_far.trim().is_empty())
}

#[cfg(test)]
mod tests {
    use super::guard;

    fn rendered(source: &str) -> Result<String, usize> {
        let guarded = guard(source)?;
        Ok(minijinja::Environment::new()
            .render_str(&guarded, ())
            .unwrap())
    }

    #[test]
    fn a_shells_length_is_sent_as_written_and_a_comment_is_not() {
        let cases = [
            ("echo ${#a[@]}\nufw\n{# why #}ü", "echo ${#a[@]}\nufw\nü"),
            ("${#a} ${b#}", "${#a} ${b#}"),
            (
                "{% raw %}${#a} {#b{%- endraw %} {{ '${#' }}",
                "${#a} {#b ${#",
            ),
            ("a\n  {# of ${#a},\n over two lines #}b {# c #}", "a\n  b "),
        ];
        for (source, expected) in cases {
            assert_eq!(rendered(source).as_deref(), Ok(expected));
        }
    }

    #[test]
    fn text_that_only_looks_like_a_comment_is_refused_at_its_line() {
        assert_eq!(rendered("a\nawk '{# count\nn++}'\nufw\n${b#}"), Err(2));
        assert_eq!(rendered("a\n\n{#top}\nufw\n{# why #}"), Err(3));
    }
}
