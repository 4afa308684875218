//! Many readers of the whole log at once.

use std::io::Write;
use std::net::TcpStream;

use crate::stage::{READ_TOKEN, Stage};

/// No event has this type, so the whole log is searched.
const SEARCH: &str = "/v1/events?type=seed_lost";
const ROUTES: [&str; 4] = [
    SEARCH,
    "/v1/groups/web/timeline",
    "/v1/groups/web/explain",
    "/v1/events/stream?after=0&type=seed_lost",
];

fn send(stage: &Stage, route: &str) -> TcpStream {
    let mut stream = TcpStream::connect(stage.address()).unwrap();
    let request =
        format!("GET {route} HTTP/1.1\r\nhost: x\r\nauthorization: Bearer {READ_TOKEN}\r\n\r\n");
    stream.write_all(request.as_bytes()).unwrap();
    stream.set_nonblocking(true).unwrap();
    stream
}

/// The processor time that the daemon spends meanwhile, which other programs do not lengthen.
fn ticks_during(stage: &Stage, work: impl FnOnce()) -> u64 {
    let ticks = || -> u64 {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", stage.daemon_id())).unwrap();
        let user_and_system = stat.split(' ').skip(13).take(2);
        user_and_system.map(|it| it.parse::<u64>().unwrap()).sum()
    };
    let before = ticks();
    work();
    ticks() - before
}

#[test]
fn an_order_overtakes_hundreds_of_scans_and_they_stop_when_their_readers_leave() {
    let mut stage = Stage::empty().in_real_time();
    stage.run(&["demo", "--days", "1", "--folder", "."]).ok();
    stage.start();
    let search = || assert_eq!(stage.ask(SEARCH).status(), 200);
    let ten_searches = ticks_during(&stage, || (0..10).for_each(|_| search()));

    let mut readers = Vec::new();
    for route in ROUTES {
        readers.extend((0..25).map(|_| send(&stage, route)));
    }
    let searchers: Vec<_> = (0..400).map(|_| send(&stage, SEARCH)).collect();
    stage.run(&["freeze", "web", "--for", "5m"]).ok();
    let unanswered = searchers.iter().filter(|it| it.peek(&mut [0]).is_err());
    assert!(unanswered.count() > 200, "the order waited for the scans");

    // Scans take turns, so this one ends after all that were left to run.
    let after_leaving = ticks_during(&stage, || {
        drop((readers, searchers));
        search();
    });
    assert!(
        after_leaving < 10 * ten_searches,
        "{after_leaving} ticks, where ten searches take {ten_searches}"
    );
}
