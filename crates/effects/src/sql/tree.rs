//! Reads a parsed statement: the writes nested in it, their conditions, and the tables they name.

use std::ops::ControlFlow;

use sqlparser::ast::{
    BinaryOperator, Expr, LimitClause, ObjectName, Select, SetExpr, Statement, UnaryOperator, Value, Visit, Visitor,
    visit_expressions, visit_relations,
};

use super::{SqlKind, SqlStatement};
use crate::wildcard;

const CATALOGUES: &str = "information_schema.*|pg_*|sqlite_master|sqlite_schema|mysql.*|sys.*|performance_schema.*";

/// Functions that write, or reach outside the database, from within a query.
const ACTIVE_FUNCTIONS: &str = "pg_terminate_backend|pg_cancel_backend|pg_reload_conf|pg_read_*|pg_ls_*|pg_drop_*|\
    pg_create_*|set_config|setval|nextval|lo_*|dblink*|query_to_xml*|load_file|load_extension|writefile|readfile|sys_e*";

pub fn describe(statement: &Statement) -> Vec<SqlStatement> {
    if let Statement::Explain { analyze, options, statement, .. } = statement {
        let runs =
            *analyze || options.iter().flatten().any(|option| option.name.value.to_lowercase().starts_with("analy"));
        return if runs { describe(statement) } else { vec![with_tables(SqlKind::Read, statement)] };
    }
    let mut nested = Nested(Vec::new());
    let _ = statement.visit(&mut nested);
    nested.0
}

struct Nested(Vec<SqlStatement>);

impl Visitor for Nested {
    type Break = ();

    fn pre_visit_statement(&mut self, statement: &Statement) -> ControlFlow<()> {
        let unbounded = |condition: &Option<Expr>, limit: &Option<Expr>| {
            limit.is_none() && condition.as_ref().is_none_or(|condition| truth(condition) == Some(true))
        };
        self.0.push(match statement {
            Statement::Query(query) => {
                let limit = match (&query.limit_clause, &query.fetch, &*query.body) {
                    (Some(LimitClause::LimitOffset { limit, .. }), ..) => limit.as_ref(),
                    (Some(LimitClause::OffsetCommaLimit { limit, .. }), ..) => Some(limit),
                    (None, Some(fetch), _) => fetch.quantity.as_ref(),
                    (None, None, SetExpr::Insert(_) | SetExpr::Update(_) | SetExpr::Delete(_)) => {
                        return ControlFlow::Continue(());
                    }
                    _ => None,
                };
                SqlStatement {
                    limit: limit.and_then(|limit| limit.to_string().parse().ok()),
                    ..with_tables(SqlKind::Read, statement)
                }
            }
            Statement::Insert(_) => with_tables(SqlKind::Insert, statement),
            Statement::Merge(_) => with_tables(SqlKind::Update, statement),
            Statement::Update(update) => {
                let every_row = unbounded(&update.selection, &update.limit) && update.table.joins.is_empty();
                SqlStatement { every_row, ..with_tables(SqlKind::Update, statement) }
            }
            Statement::Delete(delete) => {
                let joined = !delete.tables.is_empty() && statement.to_string().contains(" JOIN ");
                let every_row = unbounded(&delete.selection, &delete.limit) && !joined;
                SqlStatement { every_row, ..with_tables(SqlKind::Delete, statement) }
            }
            Statement::ExplainTable { .. } => with_tables(SqlKind::Read, statement),
            Statement::Truncate(_) | Statement::Drop { .. } => with_tables(SqlKind::Drop, statement),
            _ => SqlStatement::new(SqlKind::Other),
        });
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &Select) -> ControlFlow<()> {
        if let Some(query) = self.0.last_mut().filter(|last| select.into.is_some() && last.statement == SqlKind::Read) {
            query.statement = SqlKind::Define;
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expression: &Expr) -> ControlFlow<()> {
        if let Expr::Function(function) = expression
            && wildcard::matches_any(ACTIVE_FUNCTIONS, plain(&function.name).rsplit('.').next().unwrap_or_default())
        {
            self.0.push(SqlStatement { objects: vec![plain(&function.name)], ..SqlStatement::new(SqlKind::Other) });
        }
        ControlFlow::Continue(())
    }
}

fn with_tables(kind: SqlKind, statement: &Statement) -> SqlStatement {
    let mut objects = Vec::new();
    let _ = visit_relations(statement, |name| {
        let name = plain(name);
        if !objects.contains(&name) {
            objects.push(name);
        }
        if objects.len() < 64 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    let catalogue = objects.iter().any(|name| wildcard::matches_any(CATALOGUES, name));
    SqlStatement { objects, catalogue, ..SqlStatement::new(kind) }
}

fn plain(name: &ObjectName) -> String {
    name.to_string().replace(['"', '`', '[', ']'], "").to_lowercase()
}

/// The value of a condition that is the same for every row.
fn truth(condition: &Expr) -> Option<bool> {
    use BinaryOperator::{And, Eq, Gt, GtEq, Lt, LtEq, NotEq, Or};
    match condition {
        Expr::Nested(inner) | Expr::IsTrue(inner) => truth(inner),
        Expr::UnaryOp { op: UnaryOperator::Not, expr } => truth(expr).map(|truth| !truth),
        Expr::BinaryOp { left, op: op @ (And | Or), right } => {
            let (deciding, sides) = (*op == Or, [truth(left), truth(right)]);
            let either_way = matches!((&**left, &**right),
                (Expr::IsNull(a), Expr::IsNotNull(b)) | (Expr::IsNotNull(a), Expr::IsNull(b)) if a == b);
            if sides.contains(&Some(deciding)) || either_way { Some(deciding) } else { sides[0].and(sides[1]) }
        }
        Expr::BinaryOp { left, op, right } => match (number(left), op, number(right)) {
            (Some(a), Eq, Some(b)) => Some(a == b),
            (Some(a), NotEq, Some(b)) => Some(a != b),
            (Some(a), Gt | GtEq, Some(b)) => Some(a > b || (*op == GtEq && a == b)),
            (Some(a), Lt | LtEq, Some(b)) => Some(a < b || (*op == LtEq && a == b)),
            (None, Gt | GtEq | NotEq, Some(bound)) if is_key(left) && bound <= 0.0 => Some(true),
            (None, Eq | GtEq | LtEq, None) if left == right && !left.to_string().contains('?') => Some(true),
            _ => is_constant(condition).then_some(*op != Eq),
        },
        Expr::IsNotNull(column) if is_key(column) => Some(true),
        Expr::Like { negated: false, pattern, .. } | Expr::ILike { negated: false, pattern, .. } => {
            pattern.to_string().trim_matches('\'').bytes().all(|byte| byte == b'%').then_some(true)
        }
        Expr::Value(value) => match &value.value {
            Value::Boolean(truth) => Some(*truth),
            Value::Null => Some(false),
            _ => number(condition).map(|number| number != 0.0),
        },
        _ => is_constant(condition).then_some(true),
    }
}

fn number(expression: &Expr) -> Option<f64> {
    matches!(expression, Expr::Value(_) | Expr::UnaryOp { .. }).then(|| expression.to_string().parse().ok()).flatten()
}

/// A generated key is never null and never below one.
fn is_key(expression: &Expr) -> bool {
    matches!(expression, Expr::Identifier(name) if name.value.eq_ignore_ascii_case("id"))
}

fn is_constant(condition: &Expr) -> bool {
    let varies = |expression: &Expr| match expression {
        Expr::Identifier(_) | Expr::CompoundIdentifier(_) => true,
        Expr::Value(value) => matches!(value.value, Value::Placeholder(_)),
        _ => false,
    };
    visit_expressions(
        condition,
        |expression| if varies(expression) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) },
    )
    .is_continue()
}
