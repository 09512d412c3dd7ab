//! Why a request fails, as a status and a JSON body.

use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::Serialize;

use crate::input::{MetricsError, Refusal};
use crate::query::QueryError;

#[derive(Serialize, JsonSchema)]
pub(super) struct Failure {
    #[serde(skip)]
    pub(super) status: StatusCode,
    pub(super) error: String,
}

pub(super) type HandlerResult = Result<Response, Failure>;

impl Failure {
    pub(super) fn new(status: StatusCode, error: impl ToString) -> Self {
        Self { status, error: error.to_string() }
    }

    pub(super) fn invalid(error: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, error)
    }

    /// Makes a passing failure a 503. By default Prometheus drops its samples after any 4xx, and other senders after a 408.
    pub(super) fn retried_by_all(self) -> Self {
        let is_passing = matches!(self.status, StatusCode::TOO_MANY_REQUESTS | StatusCode::REQUEST_TIMEOUT);
        Self { status: if is_passing { StatusCode::SERVICE_UNAVAILABLE } else { self.status }, ..self }
    }

    /// Its status and headers, with this `body`.
    pub(super) fn with_body(&self, body: impl IntoResponse) -> Response {
        let mut response = (self.status, body).into_response();
        let headers = response.headers_mut();
        if self.status == StatusCode::UNAUTHORIZED {
            headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        } else if matches!(self.status, StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE) {
            headers.insert(header::RETRY_AFTER, HeaderValue::from_static("1"));
        }
        response
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        self.with_body(super::json(self.status, &self))
    }
}

impl From<MetricsError> for Failure {
    fn from(error: MetricsError) -> Self {
        let is_too_large = matches!(error, MetricsError::TooLarge);
        Self::new(if is_too_large { StatusCode::PAYLOAD_TOO_LARGE } else { StatusCode::BAD_REQUEST }, error)
    }
}

impl From<QueryError> for Failure {
    fn from(error: QueryError) -> Self {
        let status = match error {
            QueryError::Invalid(_) => StatusCode::BAD_REQUEST,
            QueryError::Unknown(_) => StatusCode::NOT_FOUND,
            QueryError::Conflict(_) => StatusCode::CONFLICT,
            QueryError::Busy(_) => StatusCode::TOO_MANY_REQUESTS,
            QueryError::Failed(_) => StatusCode::INTERNAL_SERVER_ERROR,
            QueryError::Stalled => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self::new(status, error)
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        let status = match refusal {
            Refusal::Overloaded | Refusal::NoMemory => StatusCode::TOO_MANY_REQUESTS,
            Refusal::Unreadable(_) => StatusCode::BAD_REQUEST,
            Refusal::TooLarge { .. } => StatusCode::PAYLOAD_TOO_LARGE,
            Refusal::KeyReused => StatusCode::UNPROCESSABLE_ENTITY,
            Refusal::Stopping => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self::new(status, refusal)
    }
}

impl From<QueryRejection> for Failure {
    fn from(rejection: QueryRejection) -> Self {
        Self::invalid(rejection.body_text())
    }
}

impl From<PathRejection> for Failure {
    fn from(rejection: PathRejection) -> Self {
        Self::invalid(rejection.body_text())
    }
}
