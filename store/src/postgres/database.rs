//! Where the database is: its URL, read as `psql` reads it. No message quotes a value from it.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::str::FromStr;

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::tls::{self, Trust};

const EXAMPLE: &str = "postgres://tidemark:PASSWORD@db.example.com/tidemark?sslmode=verify-full";
const USUAL_PORT: u16 = 5432;

/// The parameters that the client library reads itself.
const PASSED_ON: [&str; 13] = [
    "user",
    "password",
    "dbname",
    "options",
    "application_name",
    "connect_timeout",
    "tcp_user_timeout",
    "keepalives",
    "keepalives_idle",
    "keepalives_interval",
    "keepalives_retries",
    "channel_binding",
    "sslnegotiation",
];

/// Parameters that ask for nothing that Tidemark does not do anyway, with the values for which that holds.
const HARMLESS: [(&str, &[&str]); 8] = [
    ("gssencmode", &["disable", "prefer"]),
    ("pgbouncer", &["true", "false"]),
    ("load_balance_hosts", &["disable", "random"]),
    ("client_encoding", &["UTF8", "UTF-8", "auto"]),
    ("sslcompression", &["0", "1"]),
    ("sslsni", &["1"]),
    ("sslcertmode", &["disable", "allow"]),
    ("ssl_min_protocol_version", &["TLSv1", "TLSv1.1", "TLSv1.2"]),
];

/// Not `Debug`: it holds the password.
#[derive(Clone)]
pub struct Database {
    /// All but the hosts, which are tried one by one.
    pub(super) config: Config,
    pub(super) servers: Vec<Server>,
    pub(super) wanted: Wanted,
    pub(super) tls: MakeRustlsConnect,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Server {
    pub host: Host,
    /// From `hostaddr`. The host's name is then only for its certificate.
    pub address: Option<IpAddr>,
    pub port: u16,
}

/// `target_session_attrs`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Wanted {
    Any,
    ReadWrite,
    ReadOnly,
    Primary,
    Standby,
}

/// Each is taken out as it is read, so that the unknown ones remain.
struct Parameters(BTreeMap<String, String>);

impl Database {
    pub fn from_url(url: &str) -> Result<Self, String> {
        let (address, query) = split(url.trim()).ok_or_else(invalid)?;
        let address: Config = address.parse().map_err(|_| invalid())?;
        let mut parameters = Parameters::of(query).ok_or_else(invalid)?;
        let servers = parameters.servers(&address)?;
        let wanted = parameters.wanted()?;
        let (mode, trust) = parameters.encryption()?;
        let mut config = parameters.into_config(&address)?;
        config.ssl_mode(mode);
        Ok(Self {
            config,
            servers,
            wanted,
            tls: tls::connector(trust).map_err(|error| error.to_string())?,
        })
    }
}

fn invalid() -> String {
    format!(
        "is not a PostgreSQL URL that Tidemark can use; write it as {EXAMPLE}, with special characters percent-encoded"
    )
}

fn bad_value(key: &str) -> String {
    format!("has a value for {key} that Tidemark cannot use; correct it, or take {key} out")
}

/// At the `?` that begins the parameters. One in the password does not.
fn split(url: &str) -> Option<(&str, &str)> {
    let rest = url
        .strip_prefix("postgres://")
        .or(url.strip_prefix("postgresql://"))?;
    let authority = rest.split('/').next().unwrap_or_default();
    let hosts_begin = url.len() - rest.len() + authority.find('@').unwrap_or(0);
    Some(match url[hosts_begin..].split_once('?') {
        Some((hosts, query)) => (&url[..hosts_begin + hosts.len()], query),
        None => (url, ""),
    })
}

impl Parameters {
    fn of(query: &str) -> Option<Self> {
        let decoded = |text| Some(percent_decode_str(text).decode_utf8().ok()?.into_owned());
        let mut all = BTreeMap::new();
        for pair in query.split('&').filter(|it| !it.is_empty()) {
            let (key, value) = pair.split_once('=')?;
            let (key, value) = (decoded(key)?, decoded(value)?);
            match (&*key, &*value) {
                ("ssl", "true") | ("requiressl", "1") => {
                    all.entry("sslmode".into()).or_insert("require".into());
                }
                ("fallback_application_name", _) => {
                    all.entry("application_name".into()).or_insert(value);
                }
                ("keepalives_count", _) => _ = all.insert("keepalives_retries".into(), value),
                _ => _ = all.insert(key, value),
            }
        }
        Some(Self(all))
    }

    fn take(&mut self, key: &str) -> Option<String> {
        self.0.remove(key)
    }

    fn take_list<T: FromStr>(&mut self, key: &str) -> Result<Option<Vec<T>>, String> {
        let items = |list: String| list.split(',').map(str::parse).collect::<Result<_, _>>();
        let list = self.take(key).map(items).transpose();
        list.map_err(|_| bad_value(key))
    }

    /// A parameter replaces what stands before the `?`.
    fn servers(&mut self, address: &Config) -> Result<Vec<Server>, String> {
        let host = |name: String| match name.starts_with('/') {
            true => Host::Unix(name.into()),
            false => Host::Tcp(name),
        };
        let mut hosts = match self.take_list("host")? {
            Some(names) => names.into_iter().map(host).collect(),
            None => address.get_hosts().to_vec(),
        };
        let addresses: Vec<IpAddr> = self.take_list("hostaddr")?.unwrap_or_default();
        let ports = self.take_list("port")?;
        let ports = ports.unwrap_or(address.get_ports().to_vec());
        if hosts.iter().all(|it| *it == Host::Tcp(String::new())) {
            hosts = addresses.iter().map(|it| host(it.to_string())).collect();
        }
        if hosts.is_empty() {
            return Err(invalid());
        }
        if ![0, hosts.len()].contains(&addresses.len()) {
            return Err("needs one hostaddr for each host".into());
        }
        if ![0, 1, hosts.len()].contains(&ports.len()) {
            return Err("needs one port, or one for each host".into());
        }
        let server = |(index, host)| Server {
            host,
            address: addresses.get(index).copied(),
            port: *ports.get(index).or(ports.first()).unwrap_or(&USUAL_PORT),
        };
        Ok(hosts.into_iter().enumerate().map(server).collect())
    }

    fn wanted(&mut self) -> Result<Wanted, String> {
        Ok(match self.take("target_session_attrs").as_deref() {
            None | Some("any" | "prefer-standby") => Wanted::Any,
            Some("read-write") => Wanted::ReadWrite,
            Some("read-only") => Wanted::ReadOnly,
            Some("primary") => Wanted::Primary,
            Some("standby") => Wanted::Standby,
            Some(_) => return Err(bad_value("target_session_attrs")),
        })
    }

    /// Unlike `psql`, it never falls back to a plain connection from a server that it was to identify.
    fn encryption(&mut self) -> Result<(SslMode, Trust), String> {
        let (mode, root) = (self.take("sslmode"), self.take("sslrootcert"));
        let mode = mode.as_deref().unwrap_or("prefer");
        let is_optional = match mode {
            "disable" => return Ok((SslMode::Disable, Trust::Anyone)),
            "allow" | "prefer" => true,
            "require" | "verify-ca" | "verify-full" => false,
            _ => return Err(
                "has an unknown sslmode; use disable, prefer, require, verify-ca or verify-full"
                    .into(),
            ),
        };
        let trust = match (root.as_deref(), mode) {
            (Some("system"), _) | (None, "verify-full") => Trust::system(),
            (Some(path), _) => Trust::file(path, mode == "verify-full")?,
            (None, "verify-ca") => {
                return Err("has sslmode=verify-ca, which needs sslrootcert=FILE".into());
            }
            (None, _) if is_optional => return Ok((SslMode::Prefer, Trust::Anyone)),
            (None, _) => Trust::Anyone,
        };
        Ok((SslMode::Require, trust))
    }

    fn into_config(self, address: &Config) -> Result<Config, String> {
        let mut passed_on = "application_name=tidemark".to_owned();
        for (key, value) in &self.0 {
            if PASSED_ON.contains(&key.as_str()) {
                let escaped = value.replace('\\', r"\\").replace('\'', r"\'");
                passed_on += &format!(" {key}='{escaped}'");
                passed_on.parse::<Config>().map_err(|_| bad_value(key))?;
            } else {
                check_harmless(key, value)?;
            }
        }
        let mut config: Config = passed_on.parse().map_err(|_| invalid())?;
        if let (None, Some(user)) = (config.get_user(), address.get_user()) {
            config.user(user);
        }
        if let (None, Some(password)) = (config.get_password(), address.get_password()) {
            config.password(password);
        }
        if let (None, Some(name)) = (config.get_dbname(), address.get_dbname()) {
            config.dbname(name);
        }
        Ok(config)
    }
}

fn check_harmless(key: &str, value: &str) -> Result<(), String> {
    // Anything else may be a piece of a password that was not encoded.
    let is_a_name = key
        .chars()
        .all(|it| it.is_ascii_alphabetic() || "_-".contains(it));
    match HARMLESS.iter().find(|(known, _)| *known == key) {
        Some((_, values)) if values.iter().any(|it| it.eq_ignore_ascii_case(value)) => Ok(()),
        Some((_, values)) => Err(format!(
            "has a value for {key} that Tidemark does not support; use {}",
            values.join(" or ")
        )),
        None if is_a_name => Err(format!(
            "has the parameter {key}, which Tidemark does not support; take it out"
        )),
        None => Err(invalid()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn places(url: &str) -> Vec<(Host, u16)> {
        let servers = Database::from_url(url).unwrap().servers;
        servers.into_iter().map(|it| (it.host, it.port)).collect()
    }

    #[test]
    fn several_hosts_and_other_options_pass_through() {
        let url = "postgresql://me:p%40s?s@one:5432,two:5433/db?target_session_attrs=primary&sslmode=require&options=-c%20a%3D'b+c'";
        let Database { config, wanted, .. } = Database::from_url(url).unwrap();
        let hosts = [("one", 5432), ("two", 5433)].map(|it| (Host::Tcp(it.0.into()), it.1));
        assert_eq!(places(url), hosts);
        assert_eq!(places("postgres://x/?host=one,two&port=5432,5433"), hosts);
        assert_eq!(config.get_password(), Some(&b"p@s?s"[..]));
        assert_eq!(config.get_options(), Some("-c a='b+c'"));
        assert_eq!(config.get_ssl_mode(), SslMode::Require);
        assert_eq!(wanted, Wanted::Primary);
    }

    #[test]
    fn a_refusal_names_the_fault_and_never_the_url() {
        let parameter = |it: &str| format!("postgres://me:hunter2@db/db?{it}");
        for (url, fault) in [
            ("mysql://me:hunter2@db/db".into(), "not a PostgreSQL URL"),
            ("postgres://me@db:hunter2/db".into(), "not a PostgreSQL URL"),
            (parameter("password=a&hunter2=b"), "not a PostgreSQL URL"),
            (parameter("sslmode=hunter2"), "unknown sslmode"),
            (parameter("sslmode=verify-ca"), "needs sslrootcert"),
            (parameter("sslrootcert=/hunter2"), "cannot be read"),
            (parameter("sslkey=hunter2"), "parameter sslkey"),
            (parameter("gssencmode=require"), "gssencmode"),
            (parameter("connect_timeout=hunter2"), "connect_timeout"),
            (parameter("port=hunter2"), "for port"),
            (parameter("port=1,2"), "one for each host"),
            (parameter("target_session_attrs=hunter2"), "session_attrs"),
        ] {
            let refusal = Database::from_url(&url).err().unwrap();
            assert!(
                refusal.contains(fault) && !refusal.contains("hunter2"),
                "{refusal}"
            );
        }
    }
}
