//! The binary as the container image has it: no home folder, no zone files and no variables.

use std::process::{Command, Stdio};

use crate::stage::{Process, Stage, THIS_BUILD, TOKEN, finish, wait_for};

#[test]
fn it_runs_and_checks_its_health_with_an_empty_environment() {
    let mut stage = Stage::empty().in_real_time();
    stage.start_cloud(&[]);
    let schedule =
        "{ cron = '0 9 * * *', timezone = 'Europe/Berlin', duration = '1h', servers = 3 }";
    stage.configure(&format!(
        "schedules = [{schedule}]\n[projects.default]\ntoken_file = 'token'\nendpoint = '{}'",
        stage.endpoint
    ));
    stage.write("token", TOKEN);
    let bare = |command: &str| {
        let mut bare = Command::new(THIS_BUILD);
        bare.arg(command)
            .current_dir(stage.folder.path())
            .env_clear()
            .env("TZDIR", "/nowhere");
        bare
    };

    let daemon = Process(bare("run").stderr(Stdio::null()).spawn().unwrap());
    wait_for("its address", || {
        (!stage.read("data/address").is_empty()).then_some(())
    });
    wait_for("health", || {
        (finish(&mut bare("health")).code == Some(0)).then_some(())
    });
    assert!(finish(&mut bare("status")).ok().contains("3 servers from"));

    drop(daemon);
    finish(&mut bare("health")).refused(1, "no daemon answers");
}
