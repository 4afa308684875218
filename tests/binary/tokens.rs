//! Named tokens: every route with every role, inside and outside a token's groups.

use std::collections::BTreeSet;
use std::io::Read;

use reqwest::Method;
use serde_json::json;

use crate::stage::{LIVE, Stage};

const ROLES: [&str; 3] = ["read", "deploy", "admin"];

/// What a token that is only for some groups gets.
#[derive(Clone, Copy, PartialEq)]
enum Scope {
    /// The route is about the group in its path.
    Group,
    /// It shows only the token's groups.
    Filtered,
    Refused,
}

const ROUTES: &[(&str, &str, &str, Scope)] = &[
    ("GET", "/metrics", "read", Scope::Refused),
    ("GET", "/openapi.json", "read", Scope::Filtered),
    ("GET", "/v1/status", "read", Scope::Filtered),
    ("GET", "/v1/cost", "read", Scope::Refused),
    ("GET", "/v1/diff", "read", Scope::Refused),
    ("POST", "/v1/reload", "admin", Scope::Refused),
    ("GET", "/v1/projects", "read", Scope::Refused),
    ("GET", "/v1/projects/{name}", "read", Scope::Refused),
    ("GET", "/v1/events", "read", Scope::Filtered),
    ("GET", "/v1/events/stream", "read", Scope::Filtered),
    ("GET", "/v1/groups", "read", Scope::Filtered),
    ("GET", "/v1/groups/{name}", "read", Scope::Group),
    ("PATCH", "/v1/groups/{name}", "admin", Scope::Group),
    ("GET", "/v1/groups/{name}/timeline", "read", Scope::Group),
    ("GET", "/v1/groups/{name}/explain", "read", Scope::Group),
    ("GET", "/v1/groups/{name}/cost", "read", Scope::Group),
    ("POST", "/v1/groups/{name}/preview", "read", Scope::Group),
    ("POST", "/v1/groups/{name}/history", "admin", Scope::Group),
    ("POST", "/v1/groups/{name}/reset", "admin", Scope::Group),
    (
        "POST",
        "/v1/groups/{name}/refresh-preset",
        "admin",
        Scope::Group,
    ),
    ("POST", "/v1/groups/{name}/scale", "admin", Scope::Group),
    ("DELETE", "/v1/groups/{name}/scale", "admin", Scope::Group),
    ("POST", "/v1/groups/{name}/freeze", "deploy", Scope::Group),
    ("DELETE", "/v1/groups/{name}/freeze", "deploy", Scope::Group),
    (
        "POST",
        "/v1/groups/{name}/maintenance",
        "admin",
        Scope::Group,
    ),
    ("POST", "/v1/groups/{name}/replace", "deploy", Scope::Group),
    (
        "DELETE",
        "/v1/groups/{name}/replace",
        "deploy",
        Scope::Group,
    ),
    ("POST", "/v1/groups/{name}/deploy", "deploy", Scope::Group),
    ("POST", "/v1/groups/{name}/adopt", "admin", Scope::Group),
    ("POST", "/v1/groups/{name}/retire", "admin", Scope::Group),
    ("POST", "/v1/groups/{name}/drill", "admin", Scope::Group),
    ("DELETE", "/v1/groups/{name}/drill", "admin", Scope::Group),
    ("GET", "/v1/log?from=1", "read", Scope::Refused),
    (
        "GET",
        "/v1/log/snapshot?edition=a&until=0",
        "read",
        Scope::Refused,
    ),
    ("GET", "/", "read", Scope::Filtered),
    ("GET", "/groups/{name}", "read", Scope::Group),
    ("GET", "/groups/{name}/cost", "read", Scope::Group),
    ("GET", "/groups/{name}/explain", "read", Scope::Group),
    ("GET", "/groups/{name}/settings", "read", Scope::Group),
    ("POST", "/groups/{name}/settings", "admin", Scope::Group),
    ("GET", "/groups/{name}/orders", "deploy", Scope::Group),
    (
        "GET",
        "/groups/{name}/orders?order=freeze",
        "deploy",
        Scope::Group,
    ),
    (
        "GET",
        "/groups/{name}/orders?order=scale",
        "admin",
        Scope::Group,
    ),
    ("POST", "/groups/{name}/orders", "deploy", Scope::Group),
];

/// These need no token.
const OPEN: [&str; 7] = [
    "/healthz",
    "/readyz",
    "/sign-in",
    "/sign-out",
    "/assets/style.css",
    "/assets/live.js",
    "/assets/icon.svg",
];

/// Each role has a token for all groups, and one for `web` alone.
fn with_tokens() -> Stage {
    let mut stage = Stage::with_cloud(&["--sites", "2"]);
    let mut tokens = String::new();
    for role in ROLES {
        for (name, groups) in [
            (format!("{role}-all"), ""),
            (format!("{role}-web"), "groups = ['web']"),
        ] {
            stage.write(&name, &format!("secret-of-{name}\n"));
            tokens +=
                &format!("[tokens.{name}]\ntoken_file = '{name}'\nrole = '{role}'\n{groups}\n");
        }
    }
    stage.configure(&format!(
        "{LIVE}[groups.other]\nload_balancer = 'web2-lb'\n{tokens}"
    ));
    stage.start();
    stage
}

/// Its body is of no use to any route, so nothing changes.
fn status(stage: &Stage, token: &str, method: &str, path: &str) -> u16 {
    let request = stage
        .request(method.parse().unwrap(), path)
        .bearer_auth(format!("secret-of-{token}"));
    let request = if method == "GET" {
        request
    } else {
        request.form(&[("unknown", "field")])
    };
    request.send().unwrap().status().as_u16()
}

#[test]
fn each_route_takes_the_roles_and_groups_that_it_should() {
    let stage = with_tokens();
    let rank = |role| ROLES.iter().position(|it| *it == role);
    for &(method, route, needed, scope) in ROUTES {
        for role in ROLES {
            for (groups, group) in [
                ("all", "web"),
                ("all", "other"),
                ("web", "web"),
                ("web", "other"),
            ] {
                let is_in_scope = groups == "all"
                    || scope == Scope::Filtered
                    || (scope == Scope::Group && group == "web");
                let (token, path) = (format!("{role}-{groups}"), route.replace("{name}", group));
                let status = status(&stage, &token, method, &path);
                assert!(
                    status != 401 && status < 500,
                    "{token}: {method} {path}: {status}"
                );
                assert_eq!(
                    status != 403,
                    is_in_scope && rank(role) >= rank(needed),
                    "{token}: {method} {path}: {status}"
                );
            }
        }
    }
    for path in ["/", "/v1/groups", "/v1/events?limit=1000"] {
        let shown = stage
            .request(Method::GET, path)
            .bearer_auth("secret-of-read-web")
            .send()
            .unwrap()
            .text()
            .unwrap();
        assert!(
            shown.contains("web") && !shown.contains("web2") && !shown.contains("groups/other"),
            "{path}"
        );
    }
    assert_eq!(
        status(&stage, "read-web", "GET", "/v1/events?group=other"),
        403
    );
}

#[test]
fn no_route_is_missing_from_that_list() {
    let listed: BTreeSet<(&str, &str)> = ROUTES
        .iter()
        .map(|it| (it.0, it.1.split('?').next().unwrap()))
        .collect();
    let mut found = 0;
    for line in include_str!("../../bin/tidemark/http/api/mod.rs")
        .lines()
        .filter(|it| it.trim().starts_with("\"/"))
    {
        let path = line.split('"').nth(1).unwrap();
        for method in ["GET", "POST", "PUT", "PATCH", "DELETE"]
            .into_iter()
            .filter(|it| line.contains(&format!(" {it} ")))
        {
            assert!(
                OPEN.contains(&path) || listed.contains(&(method, path)),
                "{method} {path}"
            );
            found += 1;
        }
    }
    let pages = include_str!("../../bin/tidemark/http/dashboard/mod.rs")
        .split('"')
        .skip(1)
        .step_by(2);
    for path in pages.filter(|it| it.starts_with('/') && !it.starts_with("/groups")) {
        let whole = if path.starts_with("/{name}") {
            format!("/groups{}", path.trim_end_matches('/'))
        } else {
            path.into()
        };
        assert!(
            OPEN.contains(&path) || listed.contains(&("GET", &whole)),
            "{whole}"
        );
        found += 1;
    }
    assert!(found > 45, "{found}");
}

#[test]
fn the_log_names_the_token_beside_the_name_that_its_holder_claims() {
    let mut stage = with_tokens();
    stage.variables.extend([
        ("TIDEMARK_ADMIN_TOKEN", "secret-of-deploy-web".to_owned()),
        ("USER", "alice".to_owned()),
    ]);
    let url = format!("http://{}", stage.address());
    stage.run(&["deploy", "web", "v1", "--url", &url]).ok();
    stage
        .run(&["set", "web", "max=9", "--url", &url])
        .refused(1, "can only deploy, replace and freeze");
    let order = stage.get("/v1/events?type=order_given")["events"][0].clone();
    assert_eq!(
        order["by"],
        json!({ "who": "alice", "via": "cli", "token": "deploy-web" })
    );
}

#[test]
fn a_token_that_leaves_the_file_ends_at_the_reload_with_its_cookie_and_its_stream() {
    let stage = with_tokens();
    let visit = crate::dashboard::Visit::signed_in(&stage, "secret-of-read-all");
    let mut stream = stage
        .request(Method::GET, "/v1/events/stream")
        .bearer_auth("secret-of-read-all")
        .send()
        .unwrap();
    assert_eq!(visit.get("/v1/groups").status(), 200);

    let file = stage.read("tidemark.toml");
    stage.write(
        "tidemark.toml",
        &file.replace(
            "[tokens.read-all]\ntoken_file = 'read-all'\nrole = 'read'\n",
            "",
        ),
    );
    stage.run(&["reload"]).ok();

    assert_eq!(status(&stage, "read-all", "GET", "/v1/groups"), 401);
    assert_eq!(status(&stage, "read-web", "GET", "/v1/groups"), 200);
    assert_eq!(visit.get("/v1/groups").status(), 401);
    stream.read_to_end(&mut Vec::new()).unwrap();
}
