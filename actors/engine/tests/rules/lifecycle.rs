use tidemark_engine::{Inventory, Listed, ListedBalancer, reconcile};
use tidemark_events::{
    AddCause, Cap, Event, Health, Refusal, RemoveCause, ServerInfo, ServerRef, Span, Step, Target,
};

use crate::fleet::{Fleet, balancer, idle};

fn request(fleet: &mut Fleet, name: &str) -> (ServerRef, Box<ServerInfo>) {
    let server = ServerRef {
        name: name.into(),
        id: None,
    };
    fleet.record([Event::ServerRequested {
        location: None,
        server: server.clone(),
        cause: AddCause::Floor,
    }]);
    (
        server,
        fleet.info(name, Some(&fleet.group().owner().clone())),
    )
}

fn refused(server: ServerRef) -> Event {
    Event::CreateRefused {
        server,
        refusal: Refusal::NoStock,
        message: "sold out".into(),
        placement: None,
    }
}

#[test]
fn a_create_from_the_same_decision_as_a_refused_one_does_not_end_the_back_off() {
    let mut fleet = Fleet::of(1, 0, "min = 3");
    let [(unlucky, _), (server, info)] = ["web-1", "web-2"].map(|name| request(&mut fleet, name));

    fleet.record([
        refused(unlucky),
        Event::ServerCreated {
            server,
            info,
            spec: None,
            actions: Vec::new(),
        },
    ]);

    let decision = fleet.poll(1, &idle());
    assert!(
        decision
            .caps
            .iter()
            .any(|it| it.cap == Cap::NoStock && it.withheld == 1),
        "{decision:?}"
    );
}

#[test]
fn servers_that_turn_up_one_by_one_after_their_creates_were_refused_are_each_adopted() {
    let mut fleet = Fleet::of(0, 0, "");
    let requests = ["web-1", "web-2"].map(|name| request(&mut fleet, name));
    fleet.record(requests.iter().map(|(server, _)| refused(server.clone())));
    let balancers = vec![ListedBalancer {
        balancer: balancer(),
        targets: Default::default(),
    }];
    let mut inventory = Inventory {
        began: fleet.minute.second(20),
        balancers,
        ..Inventory::default()
    };

    for (_, info) in requests {
        let listed = Listed {
            info: *info,
            networks: Vec::new(),
            is_in_a_placement_group: false,
        };
        inventory.servers.insert(listed.info.id, listed);
        fleet.record(reconcile(fleet.group(), &inventory, &Default::default()).unwrap());
    }

    assert_eq!(
        (fleet.count("server_adopted"), fleet.count("strangers_seen")),
        (2, 0)
    );
}

#[test]
fn a_change_of_health_does_not_shorten_the_wait_after_a_failed_step() {
    let mut fleet = Fleet::of(1, 1, "");
    let (server, now) = (fleet.group().members()[1].server(), fleet.minute.second(30));
    let off_the_balancer = |health| Event::HealthChanged {
        server: server.clone(),
        health,
        target: Target::None,
    };
    let failure = Event::StepFailed {
        server: server.clone(),
        step: Step::Attach,
        message: "no".into(),
        lasting: true,
    };

    fleet.record([
        off_the_balancer(Health::Unknown),
        failure,
        off_the_balancer(Health::Unhealthy),
    ]);

    let due = fleet
        .group()
        .next_step(&fleet.group().members()[1], now)
        .unwrap();
    assert_eq!((due.step, due.at), (Step::Attach, now + Span::minutes(1)));
}

#[test]
fn a_probe_goes_to_the_load_balancers_network_or_else_to_the_templates_first() {
    let mut fleet = Fleet::of(1, 0, "");
    let addresses = [(1, "10.1.0.2"), (2, "10.2.0.2"), (3, "10.3.0.2")];
    fleet.alter(0, |info| {
        info.private_ips = addresses
            .map(|(network, ip)| (network, ip.parse().unwrap()))
            .into();
        info.private_ip = Some(info.private_ips[0].1);
    });
    let address = |fleet: &Fleet| {
        let info = fleet.group().members()[0].info().unwrap();
        fleet.group().setup().address_of(info).unwrap().to_string()
    };
    let mut blueprint = fleet.group().setup().blueprint.clone().unwrap();
    blueprint.first_network = Some(2);
    fleet.record([Event::BlueprintResolved { blueprint }]);
    assert_eq!(address(&fleet), "10.2.0.2");

    let mut balancer = crate::fleet::balancer();
    balancer.networks = vec![3];
    fleet.record([Event::BalancerSeen { balancer }]);
    assert_eq!(address(&fleet), "10.3.0.2");
}

#[test]
fn a_server_that_is_taken_back_does_not_count_on_its_health_from_before_it_left() {
    let mut fleet = Fleet::of(0, 1, "");
    let server = fleet.group().members()[0].server();
    fleet.record([
        Event::RemovalStarted {
            server: server.clone(),
            cause: RemoveCause::ScaleIn,
        },
        Event::ServerTakenBack {
            server: server.clone(),
            cause: AddCause::Load,
        },
        Event::ServerAttached { server },
    ]);
    fleet.record([Event::HealthChanged {
        server: fleet.group().members()[0].server(),
        health: Health::Healthy,
        target: Target::Direct,
    }]);
    let overtaken = Inventory {
        began: fleet.minute.second(20),
        balancers: vec![ListedBalancer {
            balancer: balancer(),
            targets: Default::default(),
        }],
        ..Inventory::default()
    };

    fleet.record(reconcile(fleet.group(), &overtaken, &Default::default()).unwrap());

    assert_eq!(fleet.group().servers.read_in, Some(fleet.minute));
    assert!(fleet.group().members()[0].is_on_its_way());
}

#[test]
fn a_read_that_was_under_way_at_a_step_of_the_clock_shortens_no_warm_up() {
    let mut fleet = Fleet::of(1, 0, "warm_up = '5m'");
    fleet.poll(1, &idle());
    let (server, info) = request(&mut fleet, "web-1");
    let healthy = Event::HealthChanged {
        server: info.server(),
        health: Health::Healthy,
        target: Target::Direct,
    };
    let created = Event::ServerCreated {
        server,
        info,
        spec: None,
        actions: Vec::new(),
    };
    fleet.record([created]);
    let before = fleet.minute;
    fleet.minute = before + 60;
    fleet.step_clock_from(before);

    fleet.record([healthy, Event::InventoryRead { minute: before }]);

    let counted = [0; 6].map(|_| fleet.poll(1, &idle()).counted);
    assert_eq!(counted, [1, 1, 1, 1, 1, 2]);
}
