//! Stands for a secret, in the log and in the names of files.

use sha2::{Digest, Sha256};

pub(crate) fn fingerprint(parts: &[&str]) -> String {
    hex::encode(
        &parts
            .iter()
            .fold(Sha256::new(), Digest::chain_update)
            .finalize()[..6],
    )
}

#[cfg(test)]
mod tests {
    #[test]
    fn it_is_the_start_of_the_sha_256_of_its_parts() {
        assert_eq!(super::fingerprint(&["a", "bc"]), "ba7816bf8f01");
    }
}
