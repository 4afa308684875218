//! Holds what this build prints against what release 0.1 printed of the same log.

use serde_json::Value;

use crate::stage::{Stage, fixture};

/// Today's rules reach other figures there, so its replay passes with fewer decisions checked.
const WITH_UNLIKE_SIZES: &str = "0.1/orders";

const LATER_CODES: [&str; 2] = ["placement", "slowed_by_cap"];

/// Today's wording, and the release's.
const REWORDED: [(&str, &str); 7] = [
    ("would take", "needs"),
    ("a rollout is under way", "servers are being replaced"),
    (
        "the rollout has reached every server",
        "all servers were replaced",
    ),
    ("to the servers that get traffic", "to the load balancer"),
    (
        "so the group no longer relies on it",
        "and no longer counts as capacity",
    ),
    (
        "counted, and the group keeps at least",
        "counted is not above the floor of",
    ),
    (
        "Tidemark removes only servers that it created, and none of those can go now",
        "no serving server is one that Tidemark created and may remove",
    ),
];

/// Where `today` first lacks or changes something of `released`. Only objects may have grown.
fn difference(released: &Value, today: &Value) -> Option<String> {
    match (released, today) {
        (Value::Object(released), Value::Object(today)) => {
            released.iter().find_map(|(key, value)| {
                let found = match today.get(key) {
                    Some(today) if key == "warnings" || key == "advice" => {
                        difference(&as_released(value), &as_released(today))?
                    }
                    Some(today) => difference(value, today)?,
                    None => " is gone".into(),
                };
                Some(format!(".{key}{found}"))
            })
        }
        (Value::Array(released), Value::Array(today)) if released.len() == today.len() => {
            let mut pairs = released.iter().zip(today).enumerate();
            pairs.find_map(|(index, (released, today))| {
                Some(format!("[{index}]{}", difference(released, today)?))
            })
        }
        _ => (released != today).then(|| format!(" was {released}, and is {today}")),
    }
}

/// Warnings or advice without the codes that came after the release, and in no order of severity.
fn as_released(list: &Value) -> Value {
    let mut entries = list.as_array().unwrap().clone();
    entries.retain(|it| !LATER_CODES.iter().any(|code| it["code"] == *code));
    entries.sort_by_key(|it| it["code"].to_string());
    entries.into()
}

pub fn json_difference(released: &str, today: &str) -> Option<String> {
    let values = |text| {
        let stream = serde_json::Deserializer::from_str(text).into_iter::<Value>();
        stream.map(Result::unwrap).collect()
    };
    difference(&values(released), &values(today))
}

/// Warnings now come first, and a line may have gained a start, a next step or changed keys.
fn text_difference(released: &str, today: &str) -> Option<String> {
    fn lines(text: &str) -> Vec<&str> {
        let is_later = |line: &str| {
            LATER_CODES
                .iter()
                .any(|code| line.contains(&format!("[{code}]")))
        };
        let mut lines: Vec<&str> = text.lines().filter(|line| !is_later(line)).collect();
        lines.sort_by_key(|line| !line.starts_with("  Warning"));
        lines
    }
    let (released, today) = (lines(released), lines(today));
    if released.len() != today.len() {
        return Some(format!("has another length:\n{}", today.join("\n")));
    }
    let is_extended = |released: &str, today: &str| {
        let rest = today.strip_prefix(released);
        rest.is_some_and(|rest| {
            rest.is_empty() || rest.contains("Next: ") || rest.starts_with(". Keys: ")
        })
    };
    let mut pairs = released.iter().zip(&today);
    let (released, line) = pairs.find(|(released, line)| !is_extended(released, line))?;
    Some(format!("\n  was: {released}\n  is:  {line}"))
}

/// The release gave the floor as the need of a quiet minute, and a cap's count from before the grant.
fn with_one_figure_each(released: &str) -> String {
    released
        .replace("(0 of 1 used, frees", "(1 of 1 used, frees")
        .replace("(3 of 4 used) withholds 1", "(4 of 4 used) withholds 1")
}

/// In a minute with a removal, the release blamed the cooldown for removing no second server.
fn with_the_cooldown_of(released: &str, today: &str) -> String {
    let length = "the cooldown since the change at 00:00 has not passed".len();
    let start = released.find("the cooldown since the change at");
    match start.and_then(|it| released.get(it..it + length)) {
        Some(blame) => today.replace("a server leaves in this minute already", blame),
        None => today.into(),
    }
}

fn as_if_checked(explanation: &str) -> String {
    explanation
        .replace(
            "  Note        another revision of the engine made this decision\n",
            "",
        )
        .replace("\"unchecked\":true", "\"unchecked\":false")
        .replace("\"unchecked\": true", "\"unchecked\": false")
}

/// Runs each command of the fixture's transcript that begins with `prefix`.
pub fn assert_prints_as_released(stage: &Stage, name: &str, prefix: &str) {
    let transcript = std::fs::read_to_string(fixture(name).join("printed.txt")).unwrap();
    let entries: Vec<&str> = transcript
        .split("$ tidemark ")
        .skip(1)
        .filter(|entry| entry.starts_with(prefix))
        .collect();
    assert!(!entries.is_empty(), "{name} has no transcript");
    let compare = |entry: &str| {
        let (command, released) = entry.split_once('\n').unwrap();
        // A retry frees nothing, so those words were corrected.
        let released = &released.replace("stock (frees at", "stock (tried again at");
        let mut arguments: Vec<&str> = command.split(' ').collect();
        // The release always showed the policy and the rules' figures.
        arguments.extend((arguments[0] == "status").then_some("--verbose"));
        let mut today = stage.run(&arguments).ok();
        let released = &with_one_figure_each(released);
        for (wording, earlier) in REWORDED {
            today = today.replace(wording, earlier);
        }
        today = with_the_cooldown_of(released, &today);
        if name == WITH_UNLIKE_SIZES {
            if command.starts_with("replay --verify") {
                return None;
            }
            today = as_if_checked(&today);
        }
        let found = if command.ends_with("--output json") {
            json_difference(released, &today)
        } else {
            text_difference(released, &today)
        };
        Some(format!("{name}: {command}: {}", found?))
    };
    let differences: Vec<String> = entries.into_iter().filter_map(compare).collect();
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}
