//! Memory in use, from node_exporter on each server.

use http::Method;
use std::net::IpAddr;
use tidemark_events::{Amount, GroupName, Metric, Minute, Probe, ServerId, Source};
use tidemark_hetzner::Body;

use super::Polling;
use super::readings::{Answer, gather};
use crate::{GroupHandle, probe};

/// The whole output of node_exporter is about 100 kB.
const LARGEST_ANSWER: Body = Body::UpToKib(4 << 10);

pub(super) async fn poll(
    polling: &Polling,
    name: &GroupName,
    handle: &GroupHandle,
    minute: Minute,
) {
    let wanted = polling.views.group(name, |group| {
        let settings = group.settings();
        let port = settings
            .memory_port
            .filter(|_| settings.fetches(&Metric::Memory))?;
        let running = group
            .members()
            .iter()
            .filter(|member| member.is_running() && member.is_capacity());
        Some((
            port,
            running
                .filter_map(|member| member.info())
                .map(|info| (info.id, group.setup().address_of(info)))
                .collect::<Vec<_>>(),
        ))
    });
    let Some((port, servers)) = wanted.flatten() else {
        return;
    };
    let exporter = Probe {
        port,
        path: "/metrics".into(),
    };
    let scrape = async |&(id, address): &(ServerId, Option<IpAddr>)| {
        let value = probe::call(
            &polling.environment,
            Method::GET,
            address,
            &exporter,
            LARGEST_ANSWER,
        )
        .await
        .map_err(|error| error.to_string())
        .and_then(|response| {
            let status = response.status();
            if status.is_success() {
                memory_in_use(&String::from_utf8_lossy(response.body()))
            } else {
                Err(format!("it answered {status}"))
            }
        });
        vec![Answer::single(
            Metric::Memory,
            Some(id),
            minute,
            value.map_err(|cause| format!("node_exporter: {cause}")),
        )]
    };
    gather(
        polling,
        handle,
        Source::NodeExporter,
        minute,
        servers.iter().map(scrape),
    )
    .await;
}

fn memory_in_use(text: &str) -> Result<Amount, String> {
    let gauge = |name: &str| {
        let value = text
            .lines()
            .filter_map(|line| line.strip_prefix(name))
            .find_map(|rest| {
                let after_labels = if rest.starts_with('{') {
                    rest.rsplit_once('}')?.1
                } else {
                    rest.strip_prefix([' ', '\t'])?
                };
                after_labels.split_whitespace().next()?.parse::<f64>().ok()
            });
        value
            .filter(|value| value.is_finite() && *value >= 0.0)
            .ok_or_else(|| format!("its answer has no {name}"))
    };
    let (available, total) = (
        gauge("node_memory_MemAvailable_bytes")?,
        gauge("node_memory_MemTotal_bytes")?,
    );
    Amount::from_f64(100.0 * (1.0 - available / total))
        .ok_or_else(|| format!("{available} of {total} bytes cannot be available"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_in_use_is_what_is_not_available() {
        let text = "# TYPE node_memory_MemTotal_bytes gauge\nnode_memory_MemTotal_bytes 4e+09\nnode_memory_MemAvailable_bytes{a=\"b c\"} 1e+09 17\n";
        assert_eq!(memory_in_use(text), Ok(Amount::whole(75)));
    }

    #[test]
    fn an_absent_gauge_or_no_memory_at_all_is_no_reading() {
        assert!(
            memory_in_use("node_memory_MemTotal_bytes 4e+09\n")
                .unwrap_err()
                .contains("MemAvailable")
        );
        assert!(
            memory_in_use("node_memory_MemTotal_bytes 0\nnode_memory_MemAvailable_bytes 0\n")
                .is_err()
        );
    }
}
