//! What a URL means, held against `psql`. `.ci/steps/postgres.sh` runs these.

use std::net::TcpListener;
use std::process::Command;

use crate::postgres::{self, PASSWORD};
use crate::postgres_server::Server;
use crate::stage::{Stage, finish};

const CERTIFICATES: &str = r"
    key='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc'
    self_signed() { openssl req -x509 $3 -days 1 -subj /CN=$2 -keyout $1.key -out $1.pem; }
    issue() {
        name=$1 subject=$2 issuer=$3 && shift 3
        openssl req -new $key -subj /CN=$subject -keyout $name.key |
            openssl x509 -req -days 1 -CA $issuer.pem -CAkey $issuer.key -out $name.pem $@
    }
    echo basicConstraints=critical,CA:TRUE >authority.ext
    echo subjectAltName=DNS:elsewhere >named.ext
    echo extendedKeyUsage=clientAuth >client.ext

    self_signed own localhost '-newkey rsa:2048 -noenc'
    self_signed twin localhost '-newkey rsa:2048 -noenc'
    self_signed root authority '-newkey rsa:2048 -noenc'
    self_signed other_root authority '-newkey rsa:2048 -noenc'
    issue v1 localhost root
    issue expired localhost root -days -1
    issue named localhost root -extfile named.ext
    issue client localhost root -extfile client.ext
    issue middle middle root -extfile authority.ext
    issue chained localhost middle && cat middle.pem >>chained.pem
    issue no_authority server root
    issue under_a_server localhost no_authority && cat no_authority.pem >>under_a_server.pem
    chmod 600 *.key";

fn stage() -> Stage {
    let stage = Stage::with_cloud(&[]);
    stage.configure(&postgres::store_table());
    stage
}

/// What `check` says, if it cannot use the database.
fn refusal(stage: &mut Stage, url: &str) -> Option<String> {
    stage.variables.push(("DATABASE_URL", url.into()));
    let ran = stage.run(&["check"]);
    let said = ran.out + &ran.err;
    assert!(!said.contains(PASSWORD), "{said}");
    (!said.contains("the database answers")).then_some(said)
}

fn psql_connects(url: &str) -> bool {
    finish(Command::new("psql").args([url, "-Xc", "SELECT"])).code == Some(0)
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_certificate_is_accepted_exactly_where_psql_accepts_it() {
    let (server, mut stage) = (Server::start(), stage());
    server.shell(CERTIFICATES);
    for (certificate, protocol, trials) in [
        (
            "own",
            "TLSv1.3",
            &[
                ("own", "localhost", "verify-full", true),
                ("own", "127.0.0.1", "verify-ca", true),
                ("own", "127.0.0.1", "verify-full", false),
                ("twin", "localhost", "verify-ca", false),
                ("twin", "localhost", "require", false),
            ][..],
        ),
        (
            "v1",
            "TLSv1.3",
            &[
                ("root", "localhost", "verify-full", true),
                ("root", "127.0.0.1", "verify-full", false),
                ("other_root", "localhost", "verify-ca", false),
                ("", "localhost", "require", true),
            ],
        ),
        (
            "v1",
            "TLSv1.2",
            &[("root", "localhost", "verify-full", true)],
        ),
        (
            "chained",
            "TLSv1.3",
            &[
                ("root", "localhost", "verify-full", true),
                ("other_root", "localhost", "verify-full", false),
            ],
        ),
        (
            "named",
            "TLSv1.3",
            &[
                ("root", "localhost", "verify-ca", true),
                ("root", "localhost", "verify-full", false),
            ],
        ),
        (
            "expired",
            "TLSv1.3",
            &[("root", "localhost", "verify-ca", false)],
        ),
        (
            "client",
            "TLSv1.3",
            &[("root", "localhost", "verify-ca", false)],
        ),
        (
            "under_a_server",
            "TLSv1.3",
            &[("root", "localhost", "verify-ca", false)],
        ),
    ] {
        server.configure(&format!(
            "ssl = on\nssl_cert_file = '../{certificate}.pem'\nssl_key_file = '../{certificate}.key'\n\
             ssl_max_protocol_version = '{protocol}'"
        ));
        server.control("restart");
        for &(root, host, mode, is_accepted) in trials {
            let mut url = server.url().replace("127.0.0.1", host) + "?sslmode=" + mode;
            if !root.is_empty() {
                url += &format!("&sslrootcert={}.pem", server.path(root).display());
            }
            let refusal = refusal(&mut stage, &url);
            assert_eq!(
                (psql_connects(&url), refusal.is_none()),
                (is_accepted, is_accepted),
                "{certificate} at {url}: {refusal:?}"
            );
            assert!(refusal.is_none_or(|it| it.contains("TLS handshake")));
        }
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn with_a_root_certificate_a_server_that_declines_tls_is_refused() {
    let (plain, mut stage) = (Server::start(), stage());
    let file = format!("sslrootcert={}", postgres::file("ca.pem").display());
    for root in [&*file, "sslrootcert=system"] {
        for mode in ["", "&sslmode=prefer", "&sslmode=allow"] {
            let said = refusal(&mut stage, &format!("{}?{root}{mode}", plain.url()));
            assert!(said.unwrap().contains("does not support TLS"));
        }
    }
    assert_eq!(refusal(&mut stage, &plain.url()), None);
    let identified = format!("{}?{file}", postgres::new_database());
    assert_eq!(refusal(&mut stage, &identified), None);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_parameter_is_understood_or_named() {
    let (url, mut stage) = (postgres::new_database(), stage());
    for parameter in [
        "target_session_attrs=primary",
        "target_session_attrs=prefer-standby",
        "gssencmode=disable",
        "client_encoding=utf8&keepalives_count=3&fallback_application_name=a@b",
        "ssl=true&channel_binding=require",
        "hostaddr=127.0.0.1&host=named.invalid",
    ] {
        let url = format!("{url}?{parameter}");
        assert!(psql_connects(&url), "{parameter}");
        assert_eq!(refusal(&mut stage, &url), None, "{parameter}");
    }
    assert_eq!(refusal(&mut stage, &format!("{url}?pgbouncer=true")), None);
    for name in ["gssencmode", "sslcert", "schema", "target_session_attrs"] {
        let said = refusal(&mut stage, &format!("{url}?{name}=require"));
        assert!(said.unwrap().contains(name));
    }
    let said = refusal(&mut stage, &format!("{url}?target_session_attrs=standby"));
    assert!(said.unwrap().contains("target_session_attrs"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_host_that_accepts_and_then_hangs_is_passed_over() {
    let (url, mut stage) = (postgres::new_database(), stage());
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = url.replace('@', &format!("@{},", silent.local_addr().unwrap()));

    assert_eq!(refusal(&mut stage, &url), None);
    stage.start();
    stage.await_role("leader");
}
