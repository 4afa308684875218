use tempfile::NamedTempFile;
use tidemark_actors::TokenSource;
use tidemark_sim::cloud::{Cloud, Scenario, Site};

use crate::world::{World, scenario, site};

fn with_token_file() -> (World, NamedTempFile) {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, "first\n").unwrap();
    let mut world = World::stopped(
        Scenario {
            token: Some("first".into()),
            ..scenario(site(2, 0.2))
        },
        "min = 3",
    );
    world
        .0
        .plan
        .projects
        .values_mut()
        .for_each(|project| project.token = TokenSource::File(file.path().into()));
    let mut world = world.started();
    world.pass(8);
    (world, file)
}

#[test]
fn a_rejected_token_is_a_warning_and_its_file_is_read_again() {
    let (mut world, file) = with_token_file();
    world.cloud().set_token(Some("second"));
    world.pass(5);
    assert_eq!(
        (world.warnings()[0], world.count("token_rejected")),
        ("token", 1)
    );

    std::fs::write(&file, "second").unwrap();
    world.pass(3);

    assert!(world.warnings().is_empty(), "{:?}", world.warnings());
}

#[test]
fn another_projects_token_is_refused_and_takes_no_server_for_gone() {
    let (mut world, file) = with_token_file();
    let elsewhere = Scenario {
        token: Some("other".into()),
        ..scenario(Site {
            load_balancer: false,
            ..site(0, 0.0)
        })
    };
    let now = world.now();
    *world.cloud() = Cloud::new(elsewhere, now);
    std::fs::write(&file, "other").unwrap();

    world.0.reload().unwrap().unwrap();
    world.pass(10);

    assert!(
        world.overview().warnings[0]
            .text
            .contains("another project's"),
        "{:?}",
        world.overview().warnings
    );
    assert_eq!(
        (
            world.overview().size,
            world.cloud().record().counters.writes
        ),
        (3, 0)
    );
}

#[test]
fn a_token_file_is_read_as_windows_saves_it() {
    let utf_16 = "\u{feff}first\r\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for bytes in [utf_16, "\u{feff}first\r\n".as_bytes().to_vec()] {
        let (mut world, file) = with_token_file();
        std::fs::write(&file, bytes).unwrap();
        world.0.start().unwrap();
        world.pass(2);
        assert!(world.warnings().is_empty(), "{:?}", world.warnings());
    }
}
