//! User data templates. No message quotes the template's text or a value, as both may be secrets.

use std::sync::Arc;

use minijinja::value::{Object, Value};
use minijinja::{Environment as Jinja, ErrorKind, Template, UndefinedBehavior, context};
use serde_json::Map;
use tidemark_events::{GroupName, ServerName};

use super::comments;
use crate::hooks::Variables;

/// The most instructions that rendering may take. The largest loop-free template takes a few
/// thousand.
const FUEL: u64 = 200_000;

/// What `before_create` printed.
pub(crate) type HookValues = Map<String, serde_json::Value>;

/// What a template can name.
pub(crate) struct NewServerFacts<'a> {
    pub group: &'a GroupName,
    pub name: &'a ServerName,
    pub server_type: &'a str,
    pub location: &'a str,
    pub variables: &'a Variables,
    /// `release` is undefined in the template until the group has a release.
    pub release: Option<&'a str>,
    /// `None` in a trial, where the hook has not run.
    pub hook: Option<&'a HookValues>,
}

pub(super) enum Fault {
    Syntax { line: usize },
    DoubtfulComment { line: usize },
    Undefined { names: Vec<String>, line: usize },
    TooLarge,
    Other { kind: ErrorKind, line: usize },
}

/// Stands in for the hook's output in a trial. Every name in it has a value.
#[derive(Debug)]
struct AnyName;

impl Object for AnyName {
    fn get_value(self: &Arc<Self>, _: &Value) -> Option<Value> {
        Some("value".into())
    }
}

/// Renders the template. `None` if a trial fails in a way that may depend on the hook's real
/// output.
pub(super) fn render(
    source: &str,
    facts: &NewServerFacts<'_>,
    most_bytes: usize,
) -> Result<Option<String>, Fault> {
    let source = &comments::guard(source).map_err(|line| Fault::DoubtfulComment { line })?;
    let mut jinja = Jinja::new();
    jinja.set_undefined_behavior(UndefinedBehavior::Strict);
    jinja.set_keep_trailing_newline(true);
    jinja.set_fuel(Some(FUEL));
    let template = jinja
        .template_from_str(source)
        .map_err(|error| Fault::Syntax {
            line: error.line().unwrap_or(1),
        })?;
    let names = context! {
        server => context! { name => &**facts.name, location => facts.location, type => facts.server_type },
        group => &**facts.group,
        release => facts.release.map_or(Value::UNDEFINED, Value::from),
        env => facts.variables.texts(),
        hook => facts.hook.map_or(Value::from_object(AnyName), Value::from_serialize),
    };

    let mut buffer = vec![0; most_bytes];
    let mut unused = &mut buffer[..];
    let Err(error) = template.render_captured_to(&names, &mut unused) else {
        let written = most_bytes - unused.len();
        return Ok(Some(String::from_utf8_lossy(&buffer[..written]).into()));
    };
    let (kind, line) = (error.kind(), error.line().unwrap_or(1));
    let mut undefined = undefined_names(&template, &names);
    undefined.retain(|name| jinja.globals().all(|(global, _)| global != name));
    let may_be_the_hooks =
        facts.hook.is_none() && template.undeclared_variables(false).contains("hook");
    match kind {
        ErrorKind::WriteFailure => Err(Fault::TooLarge),
        ErrorKind::UndefinedError if !undefined.is_empty() => {
            // Reports only the names on the failing line, if any, because the others may have
            // defaults.
            let text = source
                .lines()
                .nth(line.saturating_sub(1))
                .unwrap_or_default();
            if undefined.iter().any(|name| text.contains(name)) {
                undefined.retain(|name| text.contains(name));
            }
            Err(Fault::Undefined {
                names: undefined,
                line,
            })
        }
        ErrorKind::UndefinedError | ErrorKind::InvalidOperation if may_be_the_hooks => Ok(None),
        _ => Err(Fault::Other { kind, line }),
    }
}

/// The undefined names that the template uses, as dotted paths cut after the first missing part.
fn undefined_names(template: &Template<'_, '_>, names: &Value) -> Vec<String> {
    let mut undefined = Vec::new();
    for path in template.undeclared_variables(true) {
        let mut value = names.clone();
        let parts: Vec<&str> = path.split('.').take(2).collect();
        for (index, part) in parts.iter().enumerate() {
            value = value.get_attr(part).unwrap_or_default();
            if value.is_undefined() {
                undefined.push(parts[..=index].join("."));
                break;
            }
        }
    }
    undefined.sort();
    undefined.dedup();
    undefined
}
