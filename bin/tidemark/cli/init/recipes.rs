//! The folders of `deploy/recipes`, written out and fitted to the project.

use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tidemark_actors::inspector::Inspector;

use crate::Misuse;
use crate::cli::survey;

pub(super) struct Recipe {
    pub name: &'static str,
    pub purpose: &'static str,
    config: &'static str,
    /// Each with its name.
    scripts: &'static [(&'static str, &'static str)],
}

macro_rules! recipe {
    ($name:literal, $purpose:literal, $($script:literal),*) => {
        Recipe {
            name: $name,
            purpose: $purpose,
            config: recipe!(@file $name, "tidemark.toml"),
            scripts: &[$(($script, recipe!(@file $name, $script))),*],
        }
    };
    (@file $name:literal, $file:literal) => {
        include_str!(concat!("../../../../deploy/recipes/", $name, "/", $file))
    };
}

pub(super) const RECIPES: [Recipe; 9] = [
    recipe!("rq", "RQ workers on Redis", "rq.sh"),
    recipe!("sidekiq", "Sidekiq workers on Redis", "sidekiq.sh"),
    recipe!(
        "rabbitmq",
        "consumers of a RabbitMQ queue",
        "unacknowledged.sh"
    ),
    recipe!(
        "github-actions",
        "a clean GitHub Actions runner for each job",
        "github.py",
        "runner.sh.j2"
    ),
    recipe!(
        "haproxy",
        "web servers behind your own HAProxy",
        "haproxy.sh",
        "haproxy.cfg.in"
    ),
    recipe!(
        "caddy",
        "web servers behind your own Caddy",
        "caddy.sh",
        "Caddyfile.in"
    ),
    recipe!(
        "nginx",
        "web servers behind your own nginx, on another host",
        "nginx.sh",
        "site.conf"
    ),
    recipe!(
        "ssh-deploy",
        "releases over ssh, to servers that keep running",
        "ssh-deploy.sh",
        "install.sh"
    ),
    recipe!(
        "image-per-release",
        "a new image and new servers for each release",
        "release.sh",
        "install.sh"
    ),
];

/// What every recipe's template has, as long as it is not fitted.
const USUAL_PLACE: &str =
    "server_type = \"cx23\"\nlocation = \"fsn1\"\nfallback = [{ server_type = \"cpx22\" }]\n";
const USUAL_LOCATION: &str = "fsn1";

impl Recipe {
    pub fn group(&self) -> &str {
        let heading = self
            .config
            .lines()
            .find_map(|line| line.strip_prefix("[groups."));
        heading.unwrap_or_default().trim_end_matches(']')
    }

    /// The comment that opens its file.
    pub fn what_to_prepare(&self) -> String {
        let comment = self
            .config
            .lines()
            .map_while(|line| line.strip_prefix("# "));
        comment.collect::<Vec<_>>().join("\n")
    }

    /// Returns the files that it wrote.
    pub async fn write(&self, config: &Path, inspector: &Inspector) -> Result<Vec<PathBuf>> {
        let fitted = self.config.replace(USUAL_PLACE, &place(inspector).await?);
        let beside_it = |(name, text): &(&str, &'static str)| (config.with_file_name(name), *text);
        let mut files = vec![(config.to_owned(), fitted.as_str())];
        files.extend(self.scripts.iter().map(beside_it));
        for (path, _) in &files {
            let exists = format!(
                "{} exists, and is never overwritten; use an empty folder",
                path.display()
            );
            ensure!(path.symlink_metadata().is_err(), Misuse(exists));
        }
        for (path, text) in &files {
            let is_a_program =
                text.starts_with("#!") && path.extension().is_none_or(|it| it != "j2");
            let mut options = std::fs::File::options();
            options
                .write(true)
                .create_new(true)
                .mode(if is_a_program { 0o777 } else { 0o666 });
            let written = options
                .open(path)
                .and_then(|mut file| file.write_all(text.as_bytes()));
            written.with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(files.into_iter().map(|(path, _)| path).collect())
    }
}

/// The template's lines that put new servers beside the project's oldest.
async fn place(inspector: &Inspector) -> Result<String> {
    let inventory = inspector
        .inventory(false)
        .await
        .map_err(survey::explained)?;
    let servers = inventory.servers.values().map(|it| &it.info);
    let oldest = servers.min_by_key(|it| it.created);
    let location = oldest.map_or(USUAL_LOCATION, |it| &it.location);
    let cheapest = inspector
        .cheapest_type(location)
        .await
        .map_err(survey::explained)?;
    let cheapest =
        cheapest.with_context(|| format!("Hetzner lists no x86 server type for {location}"))?;
    let keys = inspector.ssh_keys().await.map_err(survey::explained)?;

    let line =
        |key: &str, value: toml::Value, comment: &str| format!("{key} = {value}  # {comment}\n");
    let fallbacks = super::fallbacks::lines(inspector, &cheapest, location).await?;
    let mut lines = line(
        "server_type",
        cheapest.into(),
        "the cheapest x86 type there",
    ) + &fallbacks;
    let Some(oldest) = oldest else {
        return Ok(lines
            + &format!(
                "location = \"{location}\"\nssh_keys = {}\n",
                toml::Value::from(keys)
            ));
    };
    let as_the_oldest = &format!("as {}", oldest.name);
    let ids = |ids: Vec<u64>| toml::Value::from(ids.iter().map(u64::to_string).collect::<Vec<_>>());
    lines += &line("location", location.into(), as_the_oldest);
    lines += &line(
        "networks",
        ids(oldest.private_ips.iter().map(|it| it.0).collect()),
        as_the_oldest,
    );
    lines += &line(
        "firewalls",
        ids(oldest.firewalls.clone().unwrap_or_default()),
        as_the_oldest,
    );
    Ok(lines + &line("ssh_keys", keys.into(), "all of the project's"))
}
