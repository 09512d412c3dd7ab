//! Which topics a filter stands for.

use rumqttc_v5::mqttbytes;

const SHARE: &str = "$share/";

/// Whether the broker gives each message to only one of a group of subscribers.
pub(crate) fn is_shared(filter: &str) -> bool {
    filter.starts_with(SHARE)
}

pub(crate) fn matches(filter: &str, topic: &str) -> bool {
    let filter =
        filter.strip_prefix(SHARE).and_then(|rest| rest.split_once('/')).map_or(filter, |rest| rest.1);
    // The crate matches no topic that starts with $, where the standard only keeps wildcards from that level.
    let unmarked = filter.strip_prefix('$').zip(topic.strip_prefix('$'));
    let (filter, topic) = unmarked.unwrap_or((filter, topic));
    mqttbytes::matches(topic, filter)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_is_no_part_of_the_topic_and_a_brokers_own_topics_must_be_named() {
        assert!(matches("$share/g/+/temp", "a/temp") && !matches("$share/g/+", "g/a"));
        assert!(matches("$SYS/#", "$SYS/load") && !matches("#", "$SYS/load"));
    }
}
