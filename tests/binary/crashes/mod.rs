//! SIGKILL at chosen moments. These take minutes, so `.ci/steps/slow.sh` runs them.

mod reuse;
mod rollouts;
