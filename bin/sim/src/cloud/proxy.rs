//! A proxy of the user's, which sends a site's traffic to the servers that it was last given.

use super::record::Period;
use super::{Cloud, NoSuch};

impl Cloud {
    /// From now on, only these servers get the site's traffic.
    pub fn set_proxy(&mut self, site: &str, servers: Vec<u64>) -> Result<(), NoSuch> {
        let (index, now) = (self.site_index(site)?, self.now());
        let earlier = self.sites[index].proxy.replace(servers.clone());
        for id in earlier.iter().flatten().chain(&servers) {
            if let Some(record) = self.record.servers.get_mut(id) {
                Period::follow(&mut record.in_proxy, servers.contains(id), now);
            }
        }
        Ok(())
    }

    pub fn proxy(&self, site: &str) -> Option<Vec<u64>> {
        self.sites[self.site_index(site).ok()?].proxy.clone()
    }
}
