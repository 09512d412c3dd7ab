//! `/openapi.json`. Its schemas come from the types that the routes use, so those types' names and doc
//! comments are part of it.

use axum::http::StatusCode;
use axum::response::Response;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Map, Value, json};

use super::alerts::{AlertList, NoteBody};
use super::changes::Changes;
use super::failure::Failure;
use super::queries::{AddedQuery, AnswerBody, QueryList};
use super::records::MEDIA_TYPES;
use super::resets::{Reset, ResetKeys};
use super::silences::{AddedSilence, NewSilence, SilenceList};
use super::status::{HealthReport, Status};
use crate::input::Receipt;
use crate::limits;
use crate::query::{AlertState, KeyChart, KeyDetails, KeyList, KeyOrder, KeyPictures, ListedAlert, Spec};

/// The document's paths so far, and the schemas that they refer to.
struct DocumentBuilder {
    generator: SchemaGenerator,
    paths: Value,
}

impl DocumentBuilder {
    fn new() -> Self {
        let settings = SchemaSettings::draft2020_12()
            .with(|settings| settings.definitions_path = "/components/schemas".into());
        Self { generator: settings.into_generator(), paths: json!({}) }
    }

    /// A request's or a response's body of JSON.
    fn body<T: JsonSchema>(&mut self, description: &str) -> Value {
        let schema = self.generator.subschema_for::<T>();
        json!({"description": description, "content": {"application/json": {"schema": schema}}})
    }

    /// An operation that needs access. Its `responses` gain the failures that any may have.
    fn operation(&mut self, id: &str, summary: &str, parameters: &[Value], mut responses: Value) -> Value {
        responses["4XX"] = self.body::<Failure>("The request is refused. After 429, send it again later.");
        responses["5XX"] =
            self.body::<Failure>("The job is stopping or held up, or its state folder has failed.");
        json!({"operationId": id, "summary": summary, "parameters": parameters, "responses": responses})
    }

    /// Adds a `GET` that needs access, and gives this `response` when it succeeds.
    fn add_get(&mut self, path: &str, id: &str, summary: &str, parameters: &[Value], response: Value) {
        self.paths[path]["get"] = self.operation(id, summary, parameters, json!({"200": response}));
    }

    fn add_record_routes(&mut self) {
        let parameters = [
            text_parameter("source", "query", "Which of a pipeline's sources, if it has several."),
            text_parameter(
                "Idempotency-Key",
                "header",
                "A request that is sent again with the same key counts once.",
            ),
        ];
        let responses = json!({
            "200": self.body::<Receipt>("The good rows are taken and, in a job with a state folder, are on disk."),
            "422": {
                "description": "Every row is bad, or under --strict any. Or the idempotency key has been used for another body.",
                "content": {"application/json": {"schema": {"anyOf": [
                    self.generator.subschema_for::<Receipt>(),
                    self.generator.subschema_for::<Failure>(),
                ]}}},
            },
        });
        let mut post = self.operation("postRecords", "Take records", &parameters, responses);
        let content = Map::from_iter(MEDIA_TYPES.iter().map(|(name, _)| (name.to_string(), json!({}))));
        post["requestBody"] = json!({"required": true, "content": content});
        self.paths["/v1/records"]["post"] = post;
    }

    /// The routes of other systems' protocols, whose own specifications describe their bodies.
    fn add_metric_routes(&mut self) {
        let source = text_parameter("source", "query", "Which of a pipeline's sources, if it has several.");
        let precision = text_parameter("precision", "query", "ns, which is the default, us, ms, s, m or h.");
        let lines = &["text/plain"][..];
        for (path, id, summary, status, media_types) in [
            (
                "/api/v1/write",
                "remoteWrite",
                "Take Prometheus's remote write, version 1",
                "204",
                &["application/x-protobuf"][..],
            ),
            (
                "/v1/metrics",
                "exportMetrics",
                "Take OpenTelemetry's metrics",
                "200",
                &["application/x-protobuf", "application/json"],
            ),
            ("/write", "writeInflux1", "Take line protocol as InfluxDB 1 does", "204", lines),
            ("/api/v2/write", "writeInflux2", "Take line protocol as InfluxDB 2 does", "204", lines),
        ] {
            let parameters = &[source.clone(), precision.clone()][..if media_types == lines { 2 } else { 1 }];
            let responses = json!({
                status: {"description": "The samples are taken and, in a job with a state folder, are on disk."},
                "4XX": {"description": "Some or all of it is refused, and is not to be sent again."},
                "503": {"description": "Nothing was taken. Send it again later."},
            });
            let content = Map::from_iter(media_types.iter().map(|name| (name.to_string(), json!({}))));
            self.paths[path]["post"] = json!({
                "operationId": id, "summary": summary, "parameters": parameters, "responses": responses,
                "requestBody": {"required": true, "content": content},
            });
        }
        self.paths["/ping"]["get"] = json!({
            "operationId": "ping",
            "summary": "Answer an InfluxDB client's check",
            "security": [],
            "responses": {"204": {"description": "The service is there."}},
        });
    }

    fn add_query_routes(&mut self) {
        let id = [text_parameter("id", "path", "The query's id.")];

        let responses = json!({"201": self.body::<AddedQuery>("The query stands.")});
        let mut post = self.operation("addQuery", "Add a standing query", &[], responses);
        post["requestBody"] = self.body::<Spec>("The query.");
        post["requestBody"]["required"] = true.into();
        self.paths["/v1/queries"]["post"] = post;

        let responses = json!({"204": {"description": "The query is gone."}});
        self.paths["/v1/queries/{id}"]["delete"] =
            self.operation("removeQuery", "Remove a query", &id, responses);

        let list = self.body::<QueryList<'_>>("The queries.");
        self.add_get("/v1/queries", "listQueries", "List the standing queries", &[], list);

        let answer = self.body::<AnswerBody<'_>>(
            "It covers every record acknowledged so far, or says how far it is behind.",
        );
        self.add_get("/v1/queries/{id}", "getAnswer", "Read a query's answer", &id, answer);

        let events = json!({
            "description": "Each message is one revision. The event `end` gives the reason why no more follow.",
            "content": {"text/event-stream": {"schema": self.generator.subschema_for::<Changes<'_>>()}},
        });
        self.add_get("/v1/queries/{id}/changes", "followChanges", "Follow a query's changes", &id, events);
    }

    fn add_key_routes(&mut self) {
        let limit = json!({"type": "integer", "minimum": 1, "maximum": limits::LISTED_KEYS});
        let parameters = [
            text_parameter(
                "search",
                "query",
                "Words that the key and its tags hold, in any order, case and accents.",
            ),
            parameter(
                "order",
                "query",
                "The default is key.",
                self.generator.subschema_for::<KeyOrder>().into(),
            ),
            text_parameter("after", "query", "List only the keys that sort after this one."),
            parameter("limit", "query", "The default is 100.", limit),
        ];
        let list = self.body::<KeyList>("The keys.");
        self.add_get("/v1/keys", "listKeys", "List the live keys", &parameters, list);

        let parameters = [text_parameter("key", "path", "The key.")];
        let details = self.body::<KeyDetails>("Its state.");
        self.add_get("/v1/keys/{key}", "getKey", "Read a key's state", &parameters, details);

        let parameters = [
            text_parameter("key", "query", "The key."),
            text_parameter("value", "query", "The column. The default is the alert's, or else the first."),
            parameter(
                "records",
                "query",
                "So many of the newest. The default is 512.",
                json!({"type": "integer"}),
            ),
            parameter(
                "from",
                "query",
                "Or those from this time, as a portrait has times.",
                json!({"type": "number"}),
            ),
            parameter("until", "query", "And up to this one.", json!({"type": "number"})),
            text_parameter("alert", "query", "Or those around the alert with this id."),
        ];
        let pictures = self.body::<KeyPictures>("Their panels.");
        self.add_get(
            "/v1/pictures",
            "getPictures",
            "Read the pictures that a key's operators draw",
            &parameters[..1],
            pictures,
        );
        let chart = self.body::<KeyChart>("One column.");
        self.add_get(
            "/v1/portrait",
            "getPortrait",
            "Read what the dashboard draws of a key",
            &parameters,
            chart,
        );
    }

    /// Adds a `POST` that needs access and takes a body of JSON.
    fn add_post<T: JsonSchema>(
        &mut self,
        path: &str,
        (id, summary): (&str, &str),
        parameters: &[Value],
        responses: Value,
    ) {
        let mut post = self.operation(id, summary, parameters, responses);
        post["requestBody"] = self.body::<T>(summary);
        self.paths[path]["post"] = post;
    }

    fn add_alert_routes(&mut self) {
        let switch = |name, description| parameter(name, "query", description, json!({"type": "boolean"}));
        let limit = json!({"type": "integer", "minimum": 1, "maximum": limits::LISTED_ALERTS});
        let parameters = [
            parameter(
                "state",
                "query",
                "The default is both.",
                self.generator.subschema_for::<AlertState>().into(),
            ),
            text_parameter("operator", "query", "The default is every monitor."),
            text_parameter("key", "query", "One key."),
            text_parameter(
                "pattern",
                "query",
                "Keys, in which * stands for any text and ? for one character.",
            ),
            text_parameter("tag", "query", "NAME=VALUE."),
            text_parameter("from", "query", "Only alerts that had not closed before this time."),
            text_parameter("until", "query", "Only alerts that opened before this time."),
            switch("acknowledged", "Whether somebody has acknowledged it, or marked it false."),
            switch("false", "Whether somebody has marked it false."),
            text_parameter("after", "query", "The `next` of the page before."),
            parameter("limit", "query", "The default is 100.", limit),
        ];
        let list = self.body::<AlertList>("The alerts.");
        self.add_get("/v1/alerts", "listAlerts", "List open and past alerts", &parameters, list);

        let id = [text_parameter("id", "path", "The alert's id.")];
        let alert = self.body::<ListedAlert>("The alert.");
        self.add_get("/v1/alerts/{id}", "getAlert", "Read an alert", &id, alert.clone());
        for (path, names) in [
            ("/v1/alerts/{id}/acknowledge", ("acknowledgeAlert", "Acknowledge an alert")),
            (
                "/v1/alerts/{id}/false",
                ("markAlertFalse", "Mark an alert false, so that its like no longer alerts"),
            ),
        ] {
            self.add_post::<NoteBody>(path, names, &id, json!({"200": alert}));
        }
    }

    fn add_silence_routes(&mut self) {
        let responses = json!({"201": self.body::<AddedSilence>("The keys are silenced.")});
        self.add_post::<NewSilence>("/v1/silences", ("addSilence", "Silence keys"), &[], responses);
        let list = self.body::<SilenceList>("The silences, including those that have ended.");
        self.add_get("/v1/silences", "listSilences", "List the silences", &[], list);
        let id = [text_parameter("id", "path", "The silence's id.")];
        let responses = json!({"204": {"description": "The silence is gone."}});
        self.paths["/v1/silences/{id}"]["delete"] =
            self.operation("removeSilence", "End a silence", &id, responses);

        let responses = json!({"200": self.body::<ResetKeys>("The keys have forgotten.")});
        let names = ("resetKeys", "Have keys start afresh, or forget a span of time");
        self.add_post::<Reset>("/v1/resets", names, &[], responses);
    }

    fn add_status_routes(&mut self) {
        let status = self.body::<Status>("The status.");
        self.add_get("/v1/status", "getStatus", "Read the job's status", &[], status);

        let metrics = json!({
            "description": "Prometheus's text format.",
            "content": {"text/plain": {"schema": {"type": "string"}}},
        });
        self.add_get("/metrics", "getMetrics", "Read the job's metrics", &[], metrics.clone());
        self.add_get(
            "/metrics/keys",
            "getKeyMetrics",
            "Read each key's numbers, under --key-metrics",
            &[],
            metrics,
        );

        let responses = json!({
            "200": self.body::<HealthReport>("It is ready."),
            "503": self.body::<HealthReport>("It is starting."),
        });
        self.paths["/healthz"]["get"] = json!({
            "operationId": "getHealth",
            "summary": "Tell whether the service is ready",
            "security": [],
            "responses": responses,
        });
    }

    fn finish(mut self) -> Value {
        json!({
            "openapi": "3.1.0",
            "info": {"title": "kernelflow", "version": env!("CARGO_PKG_VERSION")},
            "security": [{}, {"token": []}],
            "paths": self.paths,
            "components": {
                "schemas": self.generator.take_definitions(true),
                "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            },
        })
    }
}

fn parameter(name: &str, location: &str, description: &str, schema: Value) -> Value {
    let required = location == "path";
    json!({"name": name, "in": location, "required": required, "description": description, "schema": schema})
}

fn text_parameter(name: &str, location: &str, description: &str) -> Value {
    parameter(name, location, description, json!({"type": "string"}))
}

pub(super) async fn document() -> Response {
    let mut builder = DocumentBuilder::new();
    builder.add_record_routes();
    builder.add_metric_routes();
    builder.add_query_routes();
    builder.add_key_routes();
    builder.add_alert_routes();
    builder.add_silence_routes();
    builder.add_status_routes();
    super::json(StatusCode::OK, &builder.finish())
}
