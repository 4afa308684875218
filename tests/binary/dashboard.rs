//! What the dashboard's server does. `.ci/browser.py` has what needs a browser.

use reqwest::blocking::{Client, RequestBuilder, Response};
use reqwest::{Method, redirect};

use crate::stage::{ADMIN_TOKEN, LIVE, READ_TOKEN, Stage};

pub struct Visit<'a> {
    stage: &'a Stage,
    cookie: String,
}

impl<'a> Visit<'a> {
    pub fn signed_in(stage: &'a Stage, token: &str) -> Self {
        let answer = Self {
            stage,
            cookie: String::new(),
        }
        .post(
            "/sign-in",
            &[("token", token), ("next", "//elsewhere.example")],
        );
        assert_eq!(answer.headers()["location"], "/");
        let cookie = answer.headers()["set-cookie"].to_str().unwrap();
        assert!(
            cookie.contains("HttpOnly")
                && cookie.contains("SameSite=Strict")
                && !cookie.contains(token),
            "{cookie}"
        );
        Self {
            stage,
            cookie: cookie.split(';').next().unwrap().into(),
        }
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let client = Client::builder()
            .no_proxy()
            .tls_built_in_root_certs(false)
            .redirect(redirect::Policy::none());
        client
            .build()
            .unwrap()
            .request(method, format!("http://{}{path}", self.stage.address()))
            .header("cookie", &self.cookie)
    }

    pub fn get(&self, path: &str) -> Response {
        self.request(Method::GET, path).send().unwrap()
    }

    pub fn post(&self, path: &str, form: &[(&str, &str)]) -> Response {
        self.request(Method::POST, path)
            .header("origin", format!("http://{}", self.stage.address()))
            .form(form)
            .send()
            .unwrap()
    }
}

#[test]
fn only_the_admins_cookie_from_the_dashboards_own_origin_can_write() {
    let stage = Stage::running(&[], LIVE);
    let (admin, reader) = (
        Visit::signed_in(&stage, ADMIN_TOKEN),
        Visit::signed_in(&stage, READ_TOKEN),
    );
    let forged = Visit {
        stage: &stage,
        cookie: admin.cookie.replacen("=1", "=2", 1),
    };
    assert_eq!(
        [
            forged.get("/").status(),
            forged.get("/v1/groups").status(),
            reader.get("/v1/groups").status()
        ],
        [303, 401, 200]
    );
    assert!(
        reader.get("/").headers()["content-security-policy"]
            .to_str()
            .unwrap()
            .starts_with("default-src 'none'")
    );

    let order = [("order", "freeze"), ("length", "20m"), ("confirmed", "{}")];
    assert_eq!(reader.post("/groups/web/orders", &order).status(), 403);
    for path in ["/groups/web/orders", "/v1/groups/web/retire"] {
        let write = || admin.request(Method::POST, path).form(&order);
        assert_eq!(
            [
                write().send(),
                write().header("origin", "http://127.0.0.1:9").send()
            ]
            .map(|it| it.unwrap().status()),
            [403; 2]
        );
    }
    assert!(
        admin
            .post("/groups/web/orders", &order[..2])
            .text()
            .unwrap()
            .contains("Give this order?")
    );
    assert!(stage.events("order_given").is_empty());
    assert_eq!(admin.post("/groups/web/orders", &order).status(), 303);
    assert_eq!(stage.events("order_given")[0]["by"]["via"], "dashboard");
}

#[test]
fn markup_stays_text_and_a_bad_form_keeps_what_was_typed() {
    let stage = Stage::running(&[], "seed = '<img src=x>'");
    let admin = Visit::signed_in(&stage, ADMIN_TOKEN);
    for path in [
        "/",
        "/groups/web",
        "/groups/web/settings",
        "/groups/web/explain?at=<img src=x>",
        "/groups/<img src=x>",
    ] {
        let page = admin.get(path).text().unwrap();
        assert!(
            page.contains("&lt;img src=x&gt;") && !page.contains("<img src=x"),
            "{path}"
        );
    }
    let basis = stage.get("/v1/groups/web")["settings_seq"].to_string();
    let page = admin
        .post(
            "/groups/web/settings",
            &[("basis", &basis), ("max", "\"><b>"), ("min", "3")],
        )
        .text()
        .unwrap();
    assert!(
        page.contains(
            r#"name="max" value="&quot;&gt;&lt;b&gt;" placeholder="5" autocapitalize="off" aria-invalid="true""#
        ),
        "{page}"
    );
    assert!(page.contains(r#"name="min" value="3""#) && page.matches("aria-invalid").count() == 1);
}

#[test]
fn a_bad_address_or_order_is_answered_with_a_page_that_says_why() {
    let stage = Stage::running(&[], LIVE);
    let admin = Visit::signed_in(&stage, ADMIN_TOKEN);
    for (path, status) in [
        ("/groups/web/explain?seq=abc", 400),
        ("/groups/web/nope", 404),
        ("/groups/web/", 200),
    ] {
        let answer = admin.get(path);
        assert_eq!(answer.status(), status, "{path}");
        assert_eq!(
            answer.headers()["content-type"],
            "text/html; charset=utf-8",
            "{path}"
        );
    }
    stage.run(&["scale", "web", "3", "--wait"]).ok();
    for (order, why) in [
        (
            &[("order", "server-replace"), ("server", "web-1")][..],
            ">web-1 is your own server",
        ),
        (
            &[("order", "server-off"), ("server", "web-1")],
            ">web-1 is not in maintenance",
        ),
        (
            &[("order", "scale"), ("size", "99"), ("length", "5m")],
            "with <a href=\"settings\">Settings</a>",
        ),
    ] {
        let page = admin.post("/groups/web/orders", order).text().unwrap();
        assert!(page.contains(why), "{page}");
    }
}
