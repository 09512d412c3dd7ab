//! Requests of Prometheus's remote write, made from the protocol's own definition.

use prost::Message;

use super::server::{Reply, Server};

#[derive(Clone, Message)]
pub struct WriteRequest {
    #[prost(message, repeated, tag = "1")]
    timeseries: Vec<TimeSeries>,
    #[prost(message, repeated, tag = "3")]
    metadata: Vec<Metadata>,
}

#[derive(Clone, Message)]
struct TimeSeries {
    #[prost(message, repeated, tag = "1")]
    labels: Vec<Label>,
    #[prost(message, repeated, tag = "2")]
    samples: Vec<Sample>,
}

#[derive(Clone, Message)]
struct Label {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "2")]
    value: String,
}

#[derive(Clone, Message)]
struct Sample {
    #[prost(double, tag = "1")]
    value: f64,
    #[prost(int64, tag = "2")]
    timestamp: i64,
}

#[derive(Clone, Message)]
struct Metadata {
    #[prost(int32, tag = "1")]
    metric_type: i32,
    #[prost(string, tag = "2")]
    family: String,
}

impl WriteRequest {
    pub const HEADERS: [(&str, &str); 2] =
        [("content-type", "application/x-protobuf"), ("content-encoding", "snappy")];
    pub const COUNTER: i32 = 1;
    pub const GAUGE: i32 = 2;

    /// Adds a series that is written as `name label=value ...`. Its `samples` are dated in seconds from the start of 2026.
    pub fn with(mut self, series: &str, samples: &[(i64, f64)]) -> Self {
        let label = |word: &str| {
            let (name, value) = word.split_once('=').unwrap_or(("__name__", word));
            Label { name: name.into(), value: value.into() }
        };
        let sample =
            |&(seconds, value): &(i64, f64)| Sample { value, timestamp: (1_767_225_600 + seconds) * 1000 };
        self.timeseries.push(TimeSeries {
            labels: series.split(' ').map(label).collect(),
            samples: samples.iter().map(sample).collect(),
        });
        self
    }

    pub fn declaring(mut self, family: &str, metric_type: i32) -> Self {
        self.metadata.push(Metadata { metric_type, family: family.into() });
        self
    }

    pub fn compressed(&self) -> Vec<u8> {
        snap::raw::Encoder::new().compress_vec(&self.encode_to_vec()).unwrap()
    }

    #[track_caller]
    pub fn send(&self, server: &Server) -> Reply {
        server.send("POST", "/api/v1/write", &Self::HEADERS, self.compressed())
    }
}
