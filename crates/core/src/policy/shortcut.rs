//! Answers the common conditions, comparisons of arguments with literals, straight from the JSON. That spares copying
//! the arguments for the interpreter, which gets everything else and every case in which types differ.

use std::cmp::Ordering;

use cel::common::ast::{Expr, LiteralValue, operators};
use cel::parser::Expression;
use serde_json::Value;

/// Integers up to this are exact as floats.
const EXACT: u64 = 1 << 53;

enum Operand<'a> {
    Number(f64),
    Text(&'a str),
    Truth(bool),
}

pub fn holds(expression: &Expression, arguments: &Value) -> Option<bool> {
    let call = match &expression.expr {
        Expr::Call(call) => call,
        Expr::Select(select) if select.test => {
            return Some(field(&select.operand, arguments)?.as_object()?.contains_key(&select.field));
        }
        _ => return field(expression, arguments)?.as_bool(),
    };
    let text = |expression| if let Operand::Text(text) = operand(expression, arguments)? { Some(text) } else { None };
    match (call.func_name.as_str(), call.target.as_deref(), call.args.as_slice()) {
        (operators::LOGICAL_NOT, None, [inner]) => Some(!holds(inner, arguments)?),
        (operators::LOGICAL_AND, None, [left, right]) => Some(holds(left, arguments)? && holds(right, arguments)?),
        (operators::LOGICAL_OR, None, [left, right]) => Some(holds(left, arguments)? || holds(right, arguments)?),
        ("startsWith", Some(subject), [part]) => Some(text(subject)?.starts_with(text(part)?)),
        ("endsWith", Some(subject), [part]) => Some(text(subject)?.ends_with(text(part)?)),
        ("contains", Some(subject), [part]) => Some(text(subject)?.contains(text(part)?)),
        (operators::IN, None, [item, Expression { expr: Expr::List(list), .. }]) => list
            .elements
            .iter()
            .try_fold(text(item).map(|_| false)?, |found, element| Some(found | (text(element)? == text(item)?))),
        (operator, None, [left, right]) => {
            let test = match operator {
                operators::EQUALS => Ordering::is_eq,
                operators::NOT_EQUALS => Ordering::is_ne,
                operators::LESS => Ordering::is_lt,
                operators::LESS_EQUALS => Ordering::is_le,
                operators::GREATER => Ordering::is_gt,
                operators::GREATER_EQUALS => Ordering::is_ge,
                _ => return None,
            };
            match (operand(left, arguments)?, operand(right, arguments)?) {
                (Operand::Number(left), Operand::Number(right)) => left.partial_cmp(&right).map(test),
                (Operand::Text(left), Operand::Text(right)) => Some(test(left.cmp(right))),
                (Operand::Truth(left), Operand::Truth(right)) => Some(test(left.cmp(&right))),
                _ => None,
            }
        }
        _ => None,
    }
}

fn operand<'a>(expression: &'a Expression, arguments: &'a Value) -> Option<Operand<'a>> {
    let exact = |number: i64| (number.unsigned_abs() <= EXACT).then_some(Operand::Number(number as f64));
    match &expression.expr {
        Expr::Literal(LiteralValue::Int(number)) => exact(*number.inner()),
        Expr::Literal(LiteralValue::Double(number)) => Some(Operand::Number(*number.inner())),
        Expr::Literal(LiteralValue::String(text)) => Some(Operand::Text(text.inner())),
        Expr::Literal(LiteralValue::Boolean(truth)) => Some(Operand::Truth(*truth.inner())),
        _ => match field(expression, arguments)? {
            Value::Number(number) => number.as_i64().map_or_else(|| number.as_f64().map(Operand::Number), exact),
            Value::String(text) => Some(Operand::Text(text)),
            Value::Bool(truth) => Some(Operand::Truth(*truth)),
            _ => None,
        },
    }
}

fn field<'a>(expression: &Expression, arguments: &'a Value) -> Option<&'a Value> {
    match &expression.expr {
        Expr::Ident(name) if name == "args" => Some(arguments),
        Expr::Select(select) if !select.test => field(&select.operand, arguments)?.as_object()?.get(&select.field),
        _ => None,
    }
}
