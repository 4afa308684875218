//! Where a problem is marked: on the field in which its cause was typed.

use tidemark_events::Problem;
use tidemark_query::effect::are_related;

use super::fields::{self, MORE};
use super::form::Form;

/// The problem with its field set to one that the form shows, or to none for the form as a whole.
pub(super) fn placed(problem: Problem, form: &Form, saved: &Form) -> Problem {
    let home = home(&problem, form, saved);
    if home == problem.field {
        return problem;
    }
    Problem::new(home, problem.to_string())
}

fn home(problem: &Problem, form: &Form, saved: &Form) -> String {
    let field = &*problem.field;
    let other_keys: Vec<String> = form.other_keys().flatten().map(|it| it.key()).collect();
    if field == MORE || other_keys.iter().any(|key| are_related(key, field)) {
        return MORE.into();
    }
    let mut edits = form.edits(saved);
    edits.retain(|key| form.is_shown(key));
    if let Some(key) = edits.iter().find(|key| are_related(key, field)) {
        return cell(field, form).unwrap_or((*key).into());
    }
    // It is of a value that was right until another changed, as when max falls below min.
    let is_named = |key: &str| {
        let mut words = problem
            .message
            .split(|it: char| !it.is_alphanumeric() && it != '_');
        words.any(|word| Some(word) == key.rsplit('.').next())
    };
    if let Some(key) = edits.into_iter().find(|key| is_named(key)) {
        return key.into();
    }
    if other_keys.iter().any(|key| is_named(key)) {
        return MORE.into();
    }
    let shown = fields::keys().find(|key| form.is_shown(key) && are_related(key, field));
    cell(field, form)
        .or(shown.map(Into::into))
        .unwrap_or_default()
}

/// The field itself, if it is one of a list's row.
fn cell(field: &str, form: &Form) -> Option<String> {
    for list in fields::lists() {
        for row in 0..form.rows(list).len() {
            if list
                .columns
                .iter()
                .any(|(column, _)| list.field(row, column) == field)
            {
                return Some(field.into());
            }
        }
    }
    None
}
