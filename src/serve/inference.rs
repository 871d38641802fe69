//! The Open Inference Protocol over REST, as clients of `KServe` and Triton speak it.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};

use super::call::{self, Failure, from_json};
use super::checker::Checker;
use super::connections::Connections;
use super::metrics::Route;
use crate::detect::Verdict;
use crate::request::Request;

const MODEL: &str = "parapet";
const INPUT: &str = "request";

/// A name, a data type, and the element for one verdict.
type Output = (&'static str, &'static str, fn(&Verdict) -> Value);

const OUTPUTS: [Output; 3] = [
    ("malicious", "BOOL", |verdict| verdict.malicious.into()),
    ("score", "FP32", |verdict| verdict.score.into()),
    ("verdict", "BYTES", |verdict| {
        json!(verdict).to_string().into()
    }),
];

#[derive(Deserialize)]
struct Call {
    id: Option<String>,
    inputs: Vec<Tensor>,
    #[serde(default)]
    outputs: Vec<Tensor>,
}

#[derive(Deserialize)]
struct Tensor {
    name: String,
    /// Each element is a request as JSON text.
    #[serde(default)]
    data: Value,
}

/// A tensor's data may be nested by its shape.
fn elements(data: &Value) -> Vec<&Value> {
    data.as_array().map_or_else(
        || vec![data],
        |items| items.iter().flat_map(elements).collect(),
    )
}

pub fn routes(connections: &Connections) -> Router<Arc<Checker>> {
    let server = json!({"name": "parapet", "version": env!("CARGO_PKG_VERSION"), "extensions": []});
    let describe = |name, datatype| json!({"name": name, "datatype": datatype, "shape": [-1]});
    let model = json!({
        "name": MODEL,
        "platform": "candle",
        "inputs": [describe(INPUT, "BYTES")],
        "outputs": OUTPUTS.map(|(name, datatype, _)| describe(name, datatype)),
    });
    let unknown = async || {
        Failure(
            StatusCode::NOT_FOUND,
            format!("the only model is named {MODEL}"),
        )
    };
    // A probe's status is its answer, and some clients want it in the body too.
    let probe = |state: &'static str, closing: Option<Connections>| {
        get(move |checker| async move {
            let status = call::probe(checker, closing).await;
            (
                status,
                Json(json!({"name": MODEL, state: status.is_success()})),
            )
        })
    };
    let ready = probe("ready", Some(connections.clone()));
    Router::new()
        .route("/v2", get(Json(server)))
        .route("/v2/health/live", probe("live", None))
        .route("/v2/health/ready", ready.clone())
        .route(&format!("/v2/models/{MODEL}"), get(Json(model)))
        .route(&format!("/v2/models/{MODEL}/ready"), ready)
        .route(&format!("/v2/models/{MODEL}/infer"), post(infer))
        .route("/v2/models/{*rest}", get(unknown).post(unknown))
}

async fn infer(State(checker): State<Arc<Checker>>, headers: HeaderMap, body: Body) -> Response {
    if headers.contains_key("inference-header-content-length") {
        return Failure::invalid(
            "binary tensors are not supported; send the input with binary_data=False",
        )
        .into_response();
    }
    call::answer(&checker, Route::Inference, body, read, write).await
}

fn read(text: &[u8]) -> Result<(Vec<Request>, Call), Failure> {
    let mut call: Call = from_json(text)?;
    let input = call
        .inputs
        .pop()
        .filter(|input| input.name == INPUT && call.inputs.is_empty());
    let input = input.ok_or_else(|| Failure::invalid(format!("give one input, named {INPUT}")))?;
    if !call
        .outputs
        .iter()
        .all(|wanted| OUTPUTS.iter().any(|output| output.0 == wanted.name))
    {
        return Err(Failure::invalid(
            "the outputs are malicious, score and verdict",
        ));
    }
    let requests = elements(&input.data).into_iter().map(|element| {
        from_json(
            element
                .as_str()
                .ok_or_else(|| Failure::invalid("each element is a request as JSON text"))?
                .as_bytes(),
        )
    });
    Ok((requests.collect::<Result<_, _>>()?, call))
}

fn write(
    verdicts: &[Verdict],
    Call {
        id,
        outputs: wanted,
        ..
    }: Call,
) -> Response {
    let outputs = OUTPUTS
        .iter()
        .filter(|output| wanted.is_empty() || wanted.iter().any(|wanted| wanted.name == output.0));
    let outputs = outputs.map(|(name, datatype, element)| {
        let data: Vec<_> = verdicts.iter().map(element).collect();
        json!({"name": name, "datatype": datatype, "shape": [data.len()], "data": data})
    });
    let outputs: Vec<_> = outputs.collect();
    Json(json!({"model_name": MODEL, "id": id.unwrap_or_default(), "outputs": outputs}))
        .into_response()
}
