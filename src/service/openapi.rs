//! `/openapi.json`. Its schemas come from the types that the routes use.

use axum::http::StatusCode;
use axum::response::Response;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Map, Value, json};

use super::changes::Changes;
use super::failure::Failure;
use super::queries::{Added, Answer, QueryList};
use super::records::MEDIA_TYPES;
use super::status::{Healthiness, Status};
use crate::input::Receipt;
use crate::limits;
use crate::query::{Detailed, KeyList, KeyOrder, Portrait, Spec};

struct Schemas(SchemaGenerator);

impl Schemas {
    /// A body of JSON.
    fn body<T: JsonSchema>(&mut self, description: &str) -> Value {
        json!({"description": description, "content": {"application/json": {"schema": self.0.subschema_for::<T>()}}})
    }

    /// A guarded operation. Its `responses` gain the failures that any may have.
    fn operation(&mut self, id: &str, summary: &str, parameters: Value, mut responses: Value) -> Value {
        responses["4XX"] = self.body::<Failure>("The request is refused. After 429, send it again later.");
        responses["5XX"] = self.body::<Failure>("The job is stopping, or its state folder has failed.");
        json!({"operationId": id, "summary": summary, "parameters": parameters, "responses": responses})
    }
}

fn parameter(name: &str, place: &str, description: &str, schema: Value) -> Value {
    json!({"name": name, "in": place, "required": place == "path", "description": description, "schema": schema})
}

fn paths(schemas: &mut Schemas) -> Value {
    let text = |name, place, description| parameter(name, place, description, json!({"type": "string"}));
    let (id, none) = (json!([text("id", "path", "The query's id.")]), json!([]));
    let mut paths = json!({});

    let parameters = json!([
        text("source", "query", "Which of a pipeline's sources, if it has several."),
        text("Idempotency-Key", "header", "A request that is sent again with the same key counts once."),
    ]);
    let responses = json!({
        "200": schemas.body::<Receipt>("The good rows are taken and, in a job with a state folder, are on disk."),
        "422": schemas.body::<Receipt>("Every row is bad."),
    });
    paths["/v1/records"]["post"] = schemas.operation("postRecords", "Take records", parameters, responses);
    let content = Map::from_iter(MEDIA_TYPES.iter().map(|(name, _)| (name.to_string(), json!({}))));
    paths["/v1/records"]["post"]["requestBody"] = json!({"required": true, "content": content});

    let responses = json!({"201": schemas.body::<Added>("The query stands.")});
    paths["/v1/queries"]["post"] =
        schemas.operation("addQuery", "Add a standing query", none.clone(), responses);
    paths["/v1/queries"]["post"]["requestBody"] = schemas.body::<Spec>("The query.");
    paths["/v1/queries"]["post"]["requestBody"]["required"] = true.into();
    let responses = json!({"204": {"description": "The query is gone."}});
    paths["/v1/queries/{id}"]["delete"] =
        schemas.operation("removeQuery", "Remove a query", id.clone(), responses);

    let search = json!([
        text("search", "query", "Text that the key or one of its tags holds, in any case."),
        parameter("order", "query", "The default is key.", schemas.0.subschema_for::<KeyOrder>().into()),
        text("after", "query", "List only the keys that sort after this one."),
        parameter(
            "limit",
            "query",
            "The default is 100.",
            json!({"type": "integer", "minimum": 1, "maximum": limits::LISTED_KEYS})
        ),
    ]);
    let events = json!({
        "description": "Each message is one revision. The event `end` gives the reason why no more follow.",
        "content": {"text/event-stream": {"schema": schemas.0.subschema_for::<Changes<'_>>()}},
    });
    let subject = json!([
        text("key", "query", "The key."),
        text("value", "query", "The column. The default is the first.")
    ]);
    let metrics = json!({"description": "Prometheus's text format.", "content": {"text/plain": {"schema": {"type": "string"}}}});
    let readings = [
        (
            "/v1/queries",
            "listQueries",
            "List the standing queries",
            none.clone(),
            schemas.body::<QueryList<'_>>("The queries."),
        ),
        (
            "/v1/queries/{id}",
            "getAnswer",
            "Read a query's answer",
            id.clone(),
            schemas.body::<Answer<'_>>("It covers every record acknowledged so far."),
        ),
        ("/v1/queries/{id}/changes", "followChanges", "Follow a query's changes", id, events),
        ("/v1/keys", "listKeys", "List the live keys", search, schemas.body::<KeyList>("The keys.")),
        (
            "/v1/keys/{key}",
            "getKey",
            "Read a key's state",
            json!([text("key", "path", "The key.")]),
            schemas.body::<Detailed>("Its state."),
        ),
        (
            "/v1/portrait",
            "getPortrait",
            "Read what the dashboard draws of a key",
            subject,
            schemas.body::<Portrait>("One column."),
        ),
        (
            "/v1/status",
            "getStatus",
            "Read the job's status",
            none.clone(),
            schemas.body::<Status>("The status."),
        ),
        ("/metrics", "getMetrics", "Read the job's metrics", none, metrics),
    ];
    for (path, id, summary, parameters, response) in readings {
        paths[path]["get"] = schemas.operation(id, summary, parameters, json!({"200": response}));
    }
    paths["/healthz"]["get"] = json!({
        "operationId": "getHealth",
        "summary": "Tell whether the service is ready",
        "security": [],
        "responses": {"200": schemas.body::<Healthiness>("It is ready."), "503": schemas.body::<Healthiness>("It is starting.")},
    });
    paths
}

pub(super) async fn document() -> Response {
    let settings = SchemaSettings::draft2020_12()
        .with(|settings| settings.definitions_path = "/components/schemas".into());
    let mut schemas = Schemas(settings.into_generator());
    let paths = paths(&mut schemas);
    let document = json!({
        "openapi": "3.1.0",
        "info": {"title": "kernelflow", "version": env!("CARGO_PKG_VERSION")},
        "security": [{}, {"token": []}],
        "paths": paths,
        "components": {
            "schemas": schemas.0.take_definitions(true),
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    });
    super::json(StatusCode::OK, &document)
}
