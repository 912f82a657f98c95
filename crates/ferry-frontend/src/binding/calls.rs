//! The calls and constants that variants may bear on, and the statements that they stand in.

use super::libclang::Cursor;
use super::symbols::Collector;
use super::types::is_reference;
use super::walk::is_function;
use crate::syntax::Extent;
use clang_sys as cx;

/// A call by name.
#[derive(Debug)]
pub struct Call {
    pub extent: Extent,
    /// The function's own name, without what qualifies it.
    pub name: Extent,
    /// The [`super::Symbol::declared_at`] of the function, unless only an instantiation knows it.
    pub callee: Option<usize>,
    pub arguments: Vec<Extent>,
    /// The offset of the parenthesis before the arguments.
    pub parenthesis: usize,
    pub site: Site,
}

/// A use of a variable with static storage, which may be a constant.
#[derive(Debug)]
pub struct ConstantUse {
    /// With all that qualifies it.
    pub name: Extent,
    pub declared_at: usize,
    pub site: Site,
}

/// Where an expression stands.
#[derive(Clone, Copy, Debug, Default)]
pub struct Site {
    /// The start of the innermost function or lambda.
    pub function: Option<usize>,
    /// The innermost statement of that function that another could replace.
    pub statement: Option<Statement>,
    pub is_in_assertion: bool,
    /// The innermost block gives a statement expression its value.
    is_in_value_block: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Statement {
    pub start: usize,
    /// For a declaration, the offset of the brace that ends its scope.
    pub scope_end: Option<usize>,
}

impl Collector<'_> {
    /// Records a node, and returns the site of its children.
    pub(super) fn note(
        &mut self,
        cursor: Cursor,
        parent: Cursor,
        is_last: bool,
        mut site: Site,
    ) -> Site {
        let extent = self.extent(cursor);
        let is_statement = match parent.kind() {
            cx::CXCursor_CompoundStmt => !site.is_in_value_block,
            cx::CXCursor_IfStmt
            | cx::CXCursor_ForStmt
            | cx::CXCursor_CXXForRangeStmt
            | cx::CXCursor_WhileStmt
            | cx::CXCursor_CaseStmt
            | cx::CXCursor_DefaultStmt
            | cx::CXCursor_LabelStmt => is_last,
            _ => false,
        };
        if is_statement {
            let declares = cursor.kind() == cx::CXCursor_DeclStmt;
            let scope_end = declares.then(|| self.extent(parent).end.saturating_sub(1));
            let start = self.probe.origin(cursor.range().0);
            let is_whole = !declares || parent.kind() == cx::CXCursor_CompoundStmt;
            site.statement = start.filter(|_| is_whole).map(|start| Statement { start, scope_end });
        }
        match cursor.kind() {
            cx::CXCursor_CallExpr => self.call(cursor, extent, site),
            cx::CXCursor_DeclRefExpr => self.constant(cursor.referenced(), extent, site),
            cx::CXCursor_LabelStmt => self.symbols.labels.push(extent.start),
            cx::CXCursor_StaticAssert => site.is_in_assertion = true,
            cx::CXCursor_CompoundStmt => {
                site.is_in_value_block = parent.kind() == cx::CXCursor_StmtExpr;
                if parent.kind() == cx::CXCursor_LambdaExpr {
                    self.symbols.lambda_bodies.push(extent.start + 1);
                    site = Site { function: Some(extent.start), ..Site::default() };
                }
            }
            _ if is_function(cursor) => {
                site = Site { function: Some(extent.start), ..Site::default() }
            }
            _ => {}
        }
        site
    }

    fn constant(&mut self, variable: Cursor, name: Extent, site: Site) {
        if variable.kind() == cx::CXCursor_VarDecl && variable.has_global_storage() {
            let declared_at = self.probe.nearest_origin(variable.first_declaration().offset());
            self.symbols.constants.push(ConstantUse { name, declared_at, site });
        }
    }

    /// Records `f(...)`, `ns::f<T>(...)` and `object.f(...)`, but no operator or constructor.
    fn call(&mut self, cursor: Cursor, extent: Extent, site: Site) {
        let source = self.source;
        let tokens = source.tokens_of(extent);
        let close = tokens.end.saturating_sub(1);
        let Some(open) = source
            .partner(close)
            .filter(|&open| open > tokens.start && source.spelling(open) == "(")
        else {
            return;
        };
        let children = cursor.children();
        let Some((function, arguments)) = children.split_first() else { return };
        if is_constant_function_pointer(*function) {
            return self.symbols.constant_callees.push(source.extent_of(tokens.start..open));
        }
        // The place of a name that only an instantiation can resolve is that of its qualifier.
        let start = source.token_at(self.probe.nearest_origin(function.offset()));
        let is_name =
            |&token: &usize| source.spelling(token) != "::" && source.spelling(token + 1) != "::";
        let name = (start..open).find(is_name).unwrap_or(open);
        if !(tokens.start..open).contains(&name) || !matches!(source.spelling(name + 1), "(" | "<")
        {
            return;
        }
        let callee = Some(cursor.referenced()).filter(|callee| is_function(*callee));
        let inside = source.extent_of(open + 1..close);
        self.symbols.calls.push(Call {
            extent,
            name: source.tokens[name].extent,
            callee: callee.map(|callee| {
                self.probe.nearest_origin(callee.pattern().first_declaration().offset())
            }),
            arguments: arguments
                .iter()
                .map(|it| self.extent(*it))
                .filter(|it| it.start < it.end && inside.covers(*it))
                .collect(),
            site,
            parenthesis: source.tokens[open].extent.start,
        });
    }
}

fn is_constant_function_pointer(callee: Cursor) -> bool {
    if let (
        cx::CXCursor_ParenExpr | cx::CXCursor_UnaryOperator | cx::CXCursor_UnexposedExpr,
        [inner],
    ) = (callee.kind(), &callee.children()[..])
    {
        return is_constant_function_pointer(*inner);
    }
    let declaration = callee.referenced();
    let ty = declaration.clang_type();
    declaration.kind() == cx::CXCursor_VarDecl
        && (ty.is_const() || is_reference(ty))
        && matches!(ty.pointee().kind(), cx::CXType_FunctionProto | cx::CXType_FunctionNoProto)
}
