//! One JSON request to an endpoint that the policy names.

use std::time::Duration;

use callgate_core::policy::Period;
use serde_json::Value;

use crate::InspectError;

const ANSWER_LIMIT: u64 = 1 << 20;

/// Leaves a hook time to answer before its own deadline.
const LONGEST_WAIT: Period = Period(10_000);

/// The API key in the variable that the policy names, if it names one.
pub fn key(variable: Option<&str>) -> Result<Option<String>, InspectError> {
    Ok(variable.map(|name| std::env::var(name).map_err(|_| format!("the variable {name} is not set"))).transpose()?)
}

/// Errors name neither the address nor the answer, either of which may hold a key.
pub fn post(url: &str, headers: &[(&str, String)], body: &Value, wait: Period) -> Result<Value, InspectError> {
    let wait = wait.min(LONGEST_WAIT);
    let config = ureq::Agent::config_builder()
        .timeout_global(Some(Duration::from_millis(wait.0.unsigned_abs())))
        .max_redirects(0);
    let request = config.build().new_agent().post(url).content_type("application/json");
    let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, value));
    let answer = request
        .send(body.to_string())
        .and_then(|mut answer| answer.body_mut().with_config().limit(ANSWER_LIMIT).read_to_vec());
    let bytes = answer.map_err(|error| match error {
        ureq::Error::StatusCode(status) => format!("the endpoint answered with status {status}"),
        ureq::Error::Timeout(_) => format!("the endpoint did not answer within {wait}"),
        ureq::Error::Io(error) => format!("the endpoint cannot be reached ({})", error.kind()),
        _ => "the endpoint cannot be reached, or its address is not valid".to_owned(),
    })?;
    Ok(serde_json::from_slice(&bytes).map_err(|_| "the endpoint's answer is not JSON")?)
}
