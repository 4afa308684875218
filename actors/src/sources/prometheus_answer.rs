//! What an answer to an instant query holds.

use serde_json::Value;
use tidemark_hetzner::Response;

pub(crate) struct Sample {
    pub labels: Value,
    /// As Prometheus wrote it, which may be `NaN`.
    pub value: String,
}

pub(super) fn samples(response: &Response) -> Result<Vec<Sample>, String> {
    let mut answer: Value = serde_json::from_slice(response.body()).unwrap_or_default();
    if answer["status"] != "success" {
        return Err(refusal(response, &answer));
    }
    if let Some(why) = partial(&answer) {
        return Err(format!("its answer is partial{why}"));
    }
    let sample = |labels, value: &Value| Sample {
        labels,
        value: value[1].as_str().unwrap_or("nothing").into(),
    };
    let result = answer
        .pointer_mut("/data/result")
        .map(Value::take)
        .unwrap_or_default();
    match (answer["data"]["resultType"].as_str(), &result) {
        (Some("scalar"), value) => Ok(vec![sample(Value::Null, value)]),
        (Some("vector"), Value::Array(all)) => Ok(all
            .iter()
            .map(|it| sample(it["metric"].clone(), &it["value"]))
            .collect()),
        _ => Err("the query gives a range or a text; it must give numbers".into()),
    }
}

fn refusal(response: &Response, answer: &Value) -> String {
    let status = response.status();
    match (status.as_u16(), answer["error"].as_str()) {
        // The error text is left out, because it may quote the credentials that were sent.
        (401 | 403, _) => {
            format!("it answered {status}; check the credentials of its [prometheus.NAME]")
        }
        (300..=399, _) => {
            format!("it answered {status}, and no redirect is followed; give the final address")
        }
        (_, Some(error)) => error.into(),
        (_, None) => format!("it answered {status} without a result"),
    }
}

/// VictoriaMetrics sets a flag when a store did not answer, and Thanos and Prometheus add a
/// warning. Warnings about the query itself begin with "PromQL".
fn partial(answer: &Value) -> Option<String> {
    if answer["isPartial"] == true {
        return Some(String::new());
    }
    let mut warnings = answer["warnings"]
        .as_array()?
        .iter()
        .filter_map(Value::as_str);
    let warning = warnings.find(|text| !text.starts_with("PromQL"))?;
    Some(format!(" ({})", warning))
}
