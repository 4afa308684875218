//! Asks a leaving server whether it has work, so that no job is cut off.

use tidemark_engine::Group;
use tidemark_engine::server::busy;
use tidemark_events::{Event, Time};

use super::job::{Halt, Job};
use crate::sources::busy::Question;

impl Job {
    /// Asks a server whose paid hour is nearly over. Any answer but 0 postpones the step.
    pub(super) async fn ask_busy(&self) -> Result<Event, Halt> {
        self.ask_for_work().await?;
        Ok(Event::ServerFoundIdle {
            server: self.server.clone(),
        })
    }

    pub(super) async fn note_job_cut_off(&self) -> Result<(), Halt> {
        let minute = self.environment.clock.now().minute();
        if self.look(|group, member| Some(busy::may_have_work(&group.servers, member, minute)))? {
            let server = self.server.clone();
            self.handle
                .record(Event::DrainWindowRanOut { server })
                .await?;
        }
        Ok(())
    }

    /// Asks the server for its jobs and records the answer. Halts if the step is then no longer
    /// due.
    pub(super) async fn ask_for_work(&self) -> Result<(), Halt> {
        let question = self.look(|group, member| {
            let is_asked = busy::gets_a_last_question(&group.servers, member);
            Some(Question::new(group, member.info().into_iter()).filter(|_| is_asked))
        })?;
        if let Some(question) = question {
            let servers = question.ask(&self.environment).await;
            let answer = move |_: &Group, now: Time| {
                let minute = now.minute();
                Ok::<_, Halt>(vec![Event::BusyRead { minute, servers }])
            };
            self.handle.propose(answer).await??;
        }
        self.ensure_due()
    }
}
