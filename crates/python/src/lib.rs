//! `callgate._native`: events in and verdicts out. The decorator and the adapters are Python, in `python/callgate`.

mod inspector;
mod verdict;

use std::path::PathBuf;

use callgate::approvals::Scope;
use callgate::{Door, Event, Gate};
use pyo3::create_exception;
use pyo3::exceptions::{PyException, PyValueError};
use pyo3::prelude::*;
use pythonize::depythonize;

use self::inspector::Function;
use self::verdict::{Finding, Verdict};

const DOOR: Door = Door { name: "python", ..Door::LIBRARY };

create_exception!(callgate, GateError, PyException, "The policy is broken, or the store cannot be used.");

#[pyclass(frozen, module = "callgate._native")]
struct Engine(Gate);

#[pymethods]
impl Engine {
    #[new]
    fn new(
        policy: Option<PathBuf>,
        preset: Option<&str>,
        dry_run: bool,
        inspectors: Vec<(String, Py<PyAny>)>,
    ) -> PyResult<Self> {
        let mut builder = policy.into_iter().fold(Gate::builder(), callgate::Builder::policy);
        builder = preset.into_iter().fold(builder, callgate::Builder::preset);
        builder = inspectors
            .into_iter()
            .fold(builder, |builder, (name, function)| builder.inspector(Function::new(name, function)));
        if dry_run { builder.dry_run() } else { builder }.open().map(Self).map_err(failure)
    }

    fn inspect(&self, python: Python, event: &Bound<PyAny>) -> PyResult<Verdict> {
        verdict::check_depth(event, 0)?;
        let invalid = |error| PyValueError::new_err(self.0.masked(&format!("the event is not valid: {error}")));
        let event: Event = depythonize(event).map_err(invalid)?;
        Ok(Verdict(python.detach(move || self.0.decide(&DOOR, &event))))
    }

    fn answer(&self, python: Python, approval: &str, allows: bool, scope: &Bound<PyAny>) -> PyResult<()> {
        let scope: Scope = depythonize(scope)?;
        python.detach(|| self.0.controls().answer(approval, allows, scope)).map(drop).map_err(failure)
    }
}

fn failure(error: callgate::Error) -> PyErr {
    GateError::new_err(error.to_string())
}

#[pymodule]
fn _native(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Engine>()?;
    module.add_class::<Finding>()?;
    module.add_class::<Verdict>()?;
    module.add("GateError", module.py().get_type::<GateError>())
}
