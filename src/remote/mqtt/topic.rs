//! Which topics a filter stands for.

use rumqttc_v5::mqttbytes;

const SHARE_PREFIX: &str = "$share/";

/// Whether the broker gives each message to only one of a group of subscribers.
pub(crate) fn is_shared(filter: &str) -> bool {
    filter.starts_with(SHARE_PREFIX)
}

/// The filter of a shared subscription, `$share/GROUP/FILTER`, or any other filter as it is.
fn without_group(filter: &str) -> &str {
    if let Some(shared) = filter.strip_prefix(SHARE_PREFIX)
        && let Some((_group, filter)) = shared.split_once('/')
    {
        return filter;
    }
    filter
}

/// Whether a subscription to `filter` gets the messages of `topic`.
pub(crate) fn matches(filter: &str, topic: &str) -> bool {
    let filter = without_group(filter);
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
}
