//! Whatever the checker allows rests on words of the manual.

use std::path::Path;

/// A page by its path from the campaign's own, as a link there gives it.
fn page(name: &str) -> std::io::Result<String> {
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/internals");
    std::fs::read_to_string(docs.join(name))
}

/// On one line, with each link as its text.
fn plain(markdown: &str) -> String {
    let mut parts = markdown.split("](");
    let first = parts.next().unwrap_or_default();
    let rest = parts.map(|it| it.split_once(')').map_or(it, |(_, after)| after));
    let text: String = [first].into_iter().chain(rest).collect();
    let words: Vec<&str> = text.split_whitespace().collect();
    words.join(" ").replace('[', "")
}

#[test]
fn each_allowance_quotes_a_page_of_the_manual() {
    let campaign = page("fault-campaign.md").unwrap();
    let (_, table) = campaign.split_once("| The rule that allows it |").unwrap();
    let rows: Vec<&str> = table
        .lines()
        .skip(2)
        .take_while(|it| it.starts_with('|'))
        .collect();

    let is_quoted = |row: &str| {
        let (quotation, link) = row.split_once("| [")?.1.split_once("](")?;
        let text = page(link.split(['#', ')']).next()?).ok()?;
        plain(&text).contains(quotation).then_some(())
    };
    let unfounded: Vec<_> = rows.iter().filter(|it| is_quoted(it).is_none()).collect();

    assert!(!rows.is_empty() && unfounded.is_empty(), "{unfounded:#?}");
}
