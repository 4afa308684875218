use std::io::Write;
use std::net::TcpListener;

use crate::stage::Stage;

#[test]
fn a_source_that_hangs_or_never_ends_delays_no_other() {
    let [hanging, endless] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let query = |name, at: &TcpListener| {
        format!(
            "metrics.{name} = {{ prometheus = \"http://{}\", query = \"q\" }}\n",
            at.local_addr().unwrap()
        )
    };
    let rules = ["cpu", "hanging", "endless"]
        .map(|it| format!("{{ metric = \"{it}\", above = 90, window = \"2m\" }}"));
    let keys = format!("preset = \"custom\"\nscale_out = [{}]\n", rules.join(", "))
        + &query("hanging", &hanging)
        + &query("endless", &endless);
    std::thread::spawn(move || {
        for mut stream in endless.incoming().flatten() {
            let _ = std::io::Read::read(&mut stream, &mut [0; 4096]);
            let _ = stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n");
            while stream.write_all(&[b' '; 65_536]).is_ok() {}
        }
    });
    let stage = Stage::running(&[], &keys);

    let group = stage.await_group("both causes", |group| {
        ["no answer within 10 s", "limit of 256 KiB"]
            .iter()
            .all(|it| group["stale_metrics"].to_string().contains(it))
    });

    assert_eq!(group["last_decision"]["scale_out"][0]["mean"], 40);
    assert_eq!(group["stale_metrics"].as_array().unwrap().len(), 2);
}
