//! An inspector that is a Python function.

use callgate::{InspectError, Inspector, Report, Subject};
use pyo3::prelude::*;
use pythonize::pythonize;
use serde_json::json;

use crate::verdict::Finding;

pub struct Function {
    name: &'static str,
    function: Py<PyAny>,
}

impl Function {
    pub fn new(name: String, function: Py<PyAny>) -> Self {
        Self { name: name.leak(), function }
    }
}

impl Inspector for Function {
    fn name(&self) -> &'static str {
        self.name
    }

    fn inspect(&self, subject: &Subject, report: &mut Report) -> Result<(), InspectError> {
        let event = subject.event;
        let shown = json!({
            "type": event.kind(),
            "session": event.session,
            "tool": event.tool(),
            "arguments": event.arguments(),
            "content": event.content(),
            "agent": event.agent,
            "user": event.user,
            "role": event.role,
            "effects": subject.effects,
            "findings": report.findings(),
        });
        Ok(Python::attach(|python| -> PyResult<()> {
            let found = self.function.bind(python).call1((pythonize(python, &shown)?,))?;
            let found = match found.is_instance_of::<Finding>() {
                _ if found.is_none() => Vec::new(),
                true => vec![found],
                false => found.try_iter()?.collect::<PyResult<_>>()?,
            };
            for finding in &found {
                report.add(finding.cast::<Finding>()?.get().0.clone());
            }
            Ok(())
        })?)
    }
}
