//! Faults by name, for the command line. Most have been met by other tools on the real API.

use std::{fmt, str::FromStr};

macro_rules! named_faults {
    ($($variant:ident $name:literal $description:literal)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum NamedFault {
            $(#[doc = $description] $variant,)*
        }

        impl NamedFault {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            pub fn description(self) -> &'static str {
                match self { $(Self::$variant => $description,)* }
            }
        }
    };
}

named_faults! {
    RivalSpendsBudget "rival-spends-budget" "Another tool leaves only 20 requests in the budget"
    GeneralPoolEmpty "general-pool-empty" "The general budget is empty while the one for actions is full"
    TokenIn429 "token-in-429" "Every call gets a 429 that quotes part of the token"
    LostCreateAnswer "lost-create-answer" "A server is created, but the caller gets a 504 or no answer"
    NoStock "no-stock" "The site's server type is listed in its location, yet cannot be had"
    LostSnapshotAnswer "lost-snapshot-answer" "A snapshot is made, but the caller gets a 504"
    SlowBoot "slow-boot" "Servers take 12 minutes to boot"
    StartFails "start-fails" "Servers are created but fail to start"
    DeleteFails "delete-fails" "Deleting a server gets a 503"
    EmptyMetrics "empty-metrics" "Metrics come without points, or without series"
    StrictTimes "strict-times" "Times that are not strict RFC 3339 are refused (always on)"
    PageTwoFails "page-two-fails" "The project has 120 servers, and page 2 fails once"
    SlowNetworkAttach "slow-network-attach" "New servers take 4 minutes to join the private network"
    PlacementGroupFull "placement-group-full" "The placement groups take no more servers"
    PrimaryIpQuota "primary-ip-quota" "The quota of Primary IPs is used up"
    SchemaDrift "schema-drift" "Answers lose old fields and gain new fields and values"
    ApiOutage "api-outage" "Every call gets a 503"
    SlowCreateAnswer "slow-create-answer" "A server is created at once, but the answer takes 45 seconds"
    SharedOutage "shared-outage" "Every server fails its health check at once"
    ServerFails "server-fails" "The newest serving server fails its health check"
    LateMetrics "late-metrics" "Every metric arrives 2 minutes late"
    VeryLateMetrics "very-late-metrics" "Every metric arrives 4 minutes late"
    NewestMinuteLow "newest-minute-low" "The newest minute reads low until the next read revises it"
    PartialQuery "partial-query" "Prometheus marks its answers as partial"
    OverloadFailsHealth "overload-fails-health" "Overloaded servers fail their health check"
    BrokenSnapshot "broken-snapshot" "A snapshot labelled app=web is published that never becomes healthy"
    GoodSnapshot "good-snapshot" "A snapshot labelled app=web is published that works"
    LargeSnapshot "large-snapshot" "A snapshot labelled app=web is published that needs a 60 GB disk"
    LocationFails "location-fails" "Servers fail to start in the first site's location, and only there"
    DeleteLocked "delete-locked" "Deleting the newest serving server gets a 423"
    DeletedStillListed "deleted-still-listed" "A deleted server stays in the list for 15 minutes"
    ReadyAnswers400 "ready-answers-400" "The ready probe of every server answers 400"
    TargetsPutBack "targets-put-back" "Another controller puts each detached server back"
    SlowSelectors "slow-selectors" "Load balancers' selectors follow labels 20 minutes late"
    FirewallDetached "firewall-detached" "Terraform detaches the firewall from servers that it did not make"
    NineMinutesLate "nine-minutes-late" "Every metric arrives 9 minutes late"
    ReadsFailInTurn "reads-fail-in-turn" "Each minute, the metrics of every other server get a 503"
    LookUpsFail "look-ups-fail" "Asking for an existing server by name gets a 503, while the list works"
    LabelledClone "labelled-clone" "Someone copies the newest server that was created through the API"
    FailingSnapshot "failing-snapshot" "A snapshot labelled app=web is published whose servers fail 8 minutes after they start"
    RunnersExitEarly "runners-exit-early" "New servers switch themselves off 24 seconds after they run, with no job taken"
    DateSteps "date-steps" "The Date header steps 32 seconds ahead"
}

#[derive(Debug, thiserror::Error)]
#[error("there is no fault called `{0}`; choose from {names}", names = names())]
pub struct UnknownFault(pub String);

fn names() -> String {
    NamedFault::ALL
        .iter()
        .map(|fault| fault.name())
        .collect::<Vec<_>>()
        .join(", ")
}

impl FromStr for NamedFault {
    type Err = UnknownFault;

    fn from_str(name: &str) -> Result<Self, UnknownFault> {
        let found = Self::ALL.iter().find(|fault| fault.name() == name);
        found.copied().ok_or_else(|| UnknownFault(name.into()))
    }
}

impl fmt::Display for NamedFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
