//! Which topics a filter stands for.

use rumqttc_v5::mqttbytes;

const SHARE_PREFIX: &str = "$share/";
/// EMQX's prefix for a shared subscription without a group, or for a queue. To Mosquitto it is part of the topic.
const QUEUE_PREFIX: &str = "$queue/";

/// Whether the broker gives each message to only one of a group of subscribers.
pub(crate) fn is_shared(filter: &str) -> bool {
    filter.starts_with(SHARE_PREFIX) || filter.starts_with(QUEUE_PREFIX)
}

/// The filter within `$share/GROUP/FILTER` or `$queue/FILTER`.
fn shared_filter(filter: &str) -> Option<&str> {
    match filter.strip_prefix(SHARE_PREFIX) {
        Some(shared) => shared.split_once('/').map(|(_group, filter)| filter),
        None => filter.strip_prefix(QUEUE_PREFIX),
    }
}

/// Whether a subscription to `filter` gets the messages of `topic`.
pub(crate) fn matches(filter: &str, topic: &str) -> bool {
    matches_plainly(filter, topic)
        || shared_filter(filter).is_some_and(|filter| matches_plainly(filter, topic))
}

/// Whether a message for `topic` can have come through a subscription to `filter`. The standard leaves it
/// to each broker what a filter means that starts with `$`, unless it starts with `$share/`.
pub(crate) fn may_deliver(filter: &str, topic: &str) -> bool {
    (filter.starts_with('$') && !filter.starts_with(SHARE_PREFIX)) || matches(filter, topic)
}

fn matches_plainly(filter: &str, topic: &str) -> bool {
    // The crate matches no topic that starts with $, where the standard only keeps wildcards from that level.
    match (filter.strip_prefix('$'), topic.strip_prefix('$')) {
        (Some(filter), Some(topic)) => mqttbytes::matches(topic, filter),
        _ => mqttbytes::matches(topic, filter),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_is_no_part_of_the_topic_and_a_brokers_own_topics_must_be_named() {
        assert!(matches("$share/g/+/temp", "a/temp") && !matches("$share/g/+", "g/a"));
        assert!(matches("$SYS/#", "$SYS/load") && !matches("#", "$SYS/load"));
    }

    #[test]
    fn a_brokers_own_prefix_may_stand_for_any_topic() {
        assert!(matches("$queue/a/+", "a/b") && matches("$queue/a/+", "$queue/a/b"));
        assert!(may_deliver("$queue/name", "a/b") && may_deliver("$exclusive/a", "a"));
        assert!(!may_deliver("$share/g/a", "b") && !may_deliver("a", "b"));
    }
}
