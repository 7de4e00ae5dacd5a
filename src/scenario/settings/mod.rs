//! The settings that determine a scenario's load, and their digest. Stored results are compared by
//! both, so the keys and the value formats must not change between releases.
//!
//! Every struct of the plan is destructured without `..`, so a new field does not compile until it
//! is handled here. Record it only when it differs from its default, to keep existing digests.
//!
//! Free-form text (payloads, attributes, filters, `api` strings, commands and steps) is always
//! stored as a hash. It may come from the environment, and the settings must be the same whether
//! it does or not.

mod faults;
mod load;
mod script;
mod writer;

use self::writer::{SettingsWriter, hash_settings};
use super::{
    plan::{Body, Scenario},
    workload::Topic,
};
use crate::outcome::Settings;

impl Scenario {
    /// The settings that determine the load and differ from their defaults, by key path.
    pub fn collect_settings(&self) -> Settings {
        let Self { name: _, description: _, variant: _, topics, subscriptions, body } = self;
        let mut settings = Settings::new();
        let mut writer = SettingsWriter::new(&mut settings);
        for (name, Topic { api }) in topics {
            writer.enter_key("topics").enter_key(name).set_api_fields(api);
        }
        for (name, subscription) in subscriptions {
            load::write_subscription(
                &mut writer.enter_key("subscriptions").enter_key(name),
                subscription,
            );
        }
        match body {
            Body::Load(load) => load::write_load(&mut writer, load),
            Body::Script(script) => script::write_script(&mut writer, script),
        }
        settings
    }

    /// A hash of the settings, as 16 hexadecimal digits.
    pub fn compute_digest(&self) -> String {
        hash_settings(&self.collect_settings())
    }
}
