//! Metrics in the protocols and files of Prometheus, OpenTelemetry and InfluxDB. `live/` has the real servers, and
//! `python/tests` the real clients.

mod files;
mod influx;
mod otlp;
mod remote_write;
mod routes;

const JOB: &str = "density --bandwidth 1";
