//! Verdicts and findings as Python objects. Their parts are converted only when they are asked for.

use callgate::{Action, Decision};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple};
use pythonize::{depythonize, pythonize};

/// As for JSON text. Converting a deeper value, or one that holds itself, would overflow the stack.
const DEPTH_LIMIT: usize = 128;

#[pyclass(frozen, module = "callgate")]
pub struct Verdict(pub Decision);

#[pyclass(frozen, module = "callgate")]
pub struct Finding(pub callgate::Finding);

#[pymethods]
impl Verdict {
    #[getter]
    fn action(&self) -> &'static str {
        self.0.verdict.action.name()
    }

    #[getter]
    fn findings(&self) -> Vec<Finding> {
        self.0.verdict.findings.iter().cloned().map(Finding).collect()
    }

    #[getter]
    fn content<'p>(&self, python: Python<'p>) -> PyResult<Bound<'p, PyAny>> {
        Ok(pythonize(python, &self.0.verdict.content)?)
    }

    #[getter]
    fn tools<'p>(&self, python: Python<'p>) -> PyResult<Bound<'p, PyAny>> {
        Ok(pythonize(python, &self.0.verdict.tools)?)
    }

    #[getter]
    fn notice(&self) -> Option<&str> {
        self.0.verdict.notice.as_deref()
    }

    #[getter]
    fn warning(&self) -> Option<&str> {
        self.0.verdict.warning.as_deref()
    }

    #[getter]
    fn approval(&self) -> Option<&str> {
        self.0.verdict.approval.as_ref().map(|approval| approval.id.as_str())
    }

    #[getter]
    fn message(&self) -> String {
        if self.0.verdict.action == Action::Allow { String::new() } else { self.0.message() }
    }

    fn to_dict<'p>(&self, python: Python<'p>) -> PyResult<Bound<'p, PyAny>> {
        Ok(pythonize(python, &self.0.verdict)?)
    }

    fn __bool__(&self) -> bool {
        self.0.verdict.action == Action::Allow
    }

    fn __repr__(&self) -> String {
        let rules = self.0.verdict.findings.iter().map(|finding| format!(" {}", finding.rule));
        format!("<Verdict {}{}>", self.action(), rules.collect::<String>())
    }
}

#[pymethods]
impl Finding {
    #[new]
    #[pyo3(signature = (rule, action, reason = String::new(), target = String::new(), remedy = String::new()))]
    fn new(rule: String, action: &Bound<PyAny>, reason: String, target: String, remedy: String) -> PyResult<Self> {
        let action = depythonize(action).map_err(|_| PyValueError::new_err("an action is `allow`, `ask` or `deny`"))?;
        Ok(Self(callgate::Finding::new(rule, action, target).because(reason).instead(remedy)))
    }

    fn __getitem__<'p>(&self, python: Python<'p>, field: &str) -> PyResult<Bound<'p, PyAny>> {
        pythonize(python, &self.0)?.get_item(field)
    }

    fn __getattr__<'p>(&self, python: Python<'p>, field: &str) -> PyResult<Bound<'p, PyAny>> {
        self.__getitem__(python, field).map_err(|_| pyo3::exceptions::PyAttributeError::new_err(field.to_owned()))
    }

    fn __repr__(&self) -> String {
        format!("<Finding {} {} {:?}>", self.0.action, self.0.rule, self.0.target)
    }
}

pub fn check_depth(value: &Bound<PyAny>, depth: usize) -> PyResult<()> {
    let inner = |item: Bound<PyAny>| check_depth(&item, depth + 1);
    match (value.cast::<PyDict>(), value.cast::<PyList>(), value.cast::<PyTuple>()) {
        _ if depth > DEPTH_LIMIT => Err(PyValueError::new_err("the event is nested more than 128 deep")),
        (Ok(members), ..) => members.iter().map(|(_, member)| member).try_for_each(inner),
        (_, Ok(items), _) => items.iter().try_for_each(inner),
        (.., Ok(items)) => items.iter().try_for_each(inner),
        _ => Ok(()),
    }
}
