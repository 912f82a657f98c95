//! Walks the declarations that hold directives, and records what they bind.

use super::libclang::Cursor;
use super::probe::Probe;
use super::types::{self, Types};
use super::*;
use crate::syntax::TokenKind;
use clang_sys as cx;
use ferry_directive::DirectiveKind;

/// The specifiers that take a type from an expression.
const DEDUCERS: &[&str] = &["auto", "__auto_type", "decltype", "typeof", "__typeof__", "__typeof"];

pub(super) fn walk(root: Cursor, source: &Source, tree: &Tree, probe: &Probe) -> Bindings {
    let mut kinds = tree.constructs.iter().map(|construct| construct.directive.kind());
    let mut walker = Walker {
        source,
        tree,
        probe,
        needs_declarations: kinds
            .any(|kind| matches!(kind, DirectiveKind::Threadprivate | DirectiveKind::Allocate)),
        regions: tree.outermost_within(source.whole()).map(|c| c.extent()).collect(),
        types: Types::default(),
        known: HashMap::new(),
        listed: HashMap::new(),
        bindings: Bindings::default(),
    };
    walker.scope(root);
    let mut bindings = walker.bindings;
    // Clang's tree repeats some expressions, such as those of a braced list.
    bindings.uses.sort_by_key(|used| (used.extent.start, used.only_reads));
    bindings.uses.dedup_by_key(|used| used.extent.start);
    bindings.jumps.sort_by_key(|jump| jump.at);
    bindings.gotos = bindings.jumps.iter().filter(|it| it.keyword == "goto").copied().collect();
    bindings.possible_members.sort_unstable();
    bindings.has_uncapturable_names = (bindings.variables.iter())
        .any(|variable| variable.kind == VariableKind::Binding || variable.has_deduced_bounds);
    bindings.functions.sort_by_key(|function| function.extent.start);
    bindings
}

struct Walker<'a> {
    source: &'a Source,
    tree: &'a Tree,
    probe: &'a Probe,
    needs_declarations: bool,
    /// The extents of the outermost constructs.
    regions: Vec<Extent>,
    types: Types,
    known: HashMap<Identity, VariableId>,
    /// The unresolved names that clauses list, each with the construct in which it is a variable.
    listed: HashMap<String, Extent>,
    bindings: Bindings,
}

#[derive(PartialEq, Eq, Hash)]
enum Identity {
    /// The instances of a template share a place, and so have names too.
    Declared(usize, Option<String>),
    /// `this` or a member of a dependent base, by name, in the function that starts here.
    OfFunction(usize, String),
}

/// The statements around a node that a jump from it would reach.
#[derive(Clone, Copy, Default)]
struct Context {
    /// The start of the innermost function that is no lambda, which decides what `this` is.
    method: usize,
    /// That function has a `this`, of a class whose bases only an instantiation knows.
    has_dependent_base: bool,
    function: usize,
    breaks: usize,
    continues: usize,
    switch: usize,
    /// The node is the operand of a conversion that takes a scalar's value.
    is_read: bool,
    /// The node is the operand of a unary `&`, without parentheses.
    is_addressed: bool,
}

pub(super) fn is_function(cursor: Cursor) -> bool {
    matches!(
        cursor.kind(),
        cx::CXCursor_FunctionDecl
            | cx::CXCursor_CXXMethod
            | cx::CXCursor_Constructor
            | cx::CXCursor_Destructor
            | cx::CXCursor_ConversionFunction
            | cx::CXCursor_FunctionTemplate
    )
}

pub(super) fn is_scope(cursor: Cursor) -> bool {
    matches!(
        cursor.kind(),
        cx::CXCursor_Namespace
            | cx::CXCursor_LinkageSpec
            | cx::CXCursor_UnexposedDecl
            | cx::CXCursor_StructDecl
            | cx::CXCursor_UnionDecl
            | cx::CXCursor_ClassDecl
            | cx::CXCursor_ClassTemplate
            | cx::CXCursor_ClassTemplatePartialSpecialization
    )
}

/// A template's own name has `>` too, but a count of parameters follows that.
fn is_instance(unified_name: &str) -> bool {
    unified_name.contains(">#")
}

/// Whether a `const` variable is initialised with numbers that need no code to run.
fn has_constant_value(source: &Source, declaration: Cursor, ty: &Type, name_at: usize) -> bool {
    let holds_numbers = ty.innermost().is_arithmetic() || ty.is_dependent();
    if declaration.kind() != cx::CXCursor_VarDecl
        || !holds_numbers
        || types::is_reference(declaration.clang_type())
    {
        return false;
    }
    let name = source.token_at(name_at);
    let rest = name + 1..source.semicolon_after(name).unwrap_or(name);
    let starts_value = |token: &usize| matches!(source.spelling(*token), "=" | "{" | ",");
    let first = source.outermost(rest.clone()).find(starts_value);
    let Some(first) = first.filter(|&token| source.spelling(token) != ",") else { return false };
    let specifiers = (0..name).rev().map(|token| source.spelling(token));
    let specifiers: Vec<_> =
        specifiers.take_while(|word| !matches!(*word, ";" | "{" | "}")).collect();
    let is_member = declaration.parent().kind() != cx::CXCursor_Namespace
        && is_scope(declaration.parent())
        && declaration.parent().kind() != cx::CXCursor_LinkageSpec;
    specifiers.contains(&"constexpr")
        || (is_member && !specifiers.contains(&"inline"))
        || (first..rest.end).all(|token| source.kind(token) != Some(TokenKind::Word))
        || (ty.is_integer() && declaration.integer_value().is_some())
}

impl Walker<'_> {
    /// Visits a file, namespace or class.
    fn scope(&mut self, scope: Cursor) {
        for child in scope.children() {
            let extent = self.loose_extent(child);
            let holds_directive = !self.tree.within(extent).is_empty();
            if is_scope(child) && (holds_directive || self.needs_declarations) {
                self.scope(child);
            } else if holds_directive
                || child.kind() == cx::CXCursor_StaticAssert
                || (self.needs_declarations && is_function(child) && self.redeclares(extent))
            {
                self.node(child, Context::default());
            } else if self.needs_declarations && child.kind() == cx::CXCursor_VarDecl {
                self.declaration(child, extent);
            }
        }
    }

    /// Whether a function may declare a global variable again.
    fn redeclares(&self, function: Extent) -> bool {
        let mut tokens = self.source.tokens_of(function).skip(1);
        tokens.any(|token| self.source.spelling(token) == "extern")
    }

    /// The node's extent, even if it starts or ends in the probe's own text.
    fn loose_extent(&self, cursor: Cursor) -> Extent {
        let (start, end) = cursor.range();
        Extent::new(self.probe.nearest_origin(start), self.probe.nearest_origin(end))
    }

    fn exact_extent(&self, cursor: Cursor) -> Option<Extent> {
        let (start, end) = cursor.range();
        Some(Extent::new(self.probe.origin(start)?, self.probe.origin(end.checked_sub(1)?)? + 1))
    }

    fn node(&mut self, cursor: Cursor, outer: Context) {
        let children = cursor.children();
        let mut context = Context { is_read: false, is_addressed: false, ..outer };
        let extent = self.exact_extent(cursor);
        match extent {
            _ if is_function(cursor) || cursor.kind() == cx::CXCursor_LambdaExpr => {
                context = self.function(cursor, outer);
            }
            Some(extent) if cursor.is_expression() => {
                context.is_read = self.expression(cursor, extent, &children, outer);
                context.is_addressed = cursor.kind() == cx::CXCursor_UnaryOperator
                    && self.source.spelling(self.source.token_at(extent.start)) == "&";
                if self.member_of_this(cursor, extent, &children, outer) {
                    return;
                }
            }
            _ if cursor.kind() == cx::CXCursor_CStyleCastExpr => self.named_type(cursor),
            Some(extent) if cursor.kind() == cx::CXCursor_VariableRef => {
                if let Some(captured) = self.name(cursor.referenced(), extent, false) {
                    self.bindings.variables[captured.0].is_in_capture_list = true;
                }
            }
            Some(extent) if cursor.kind() == cx::CXCursor_VarDecl => {
                self.declaration(cursor, extent)
            }
            _ => self.statement(cursor, &children, &mut context),
        }
        children.into_iter().for_each(|child| self.node(child, context));
    }

    fn function(&mut self, cursor: Cursor, outer: Context) -> Context {
        let extent = self.loose_extent(cursor);
        let is_lambda = cursor.kind() == cx::CXCursor_LambdaExpr;
        if is_lambda {
            self.bindings.lambdas.insert(extent);
        }
        if !self.tree.within(extent).is_empty() {
            let around = self.bindings.function_at(extent.start);
            let name = match around {
                _ if !is_lambda => cursor.spelling(),
                Some(around) => around.name.clone(),
                None => "operator()".to_owned(),
            };
            self.bindings.functions.push(Function { extent, name, is_lambda });
        }
        let (method, has_dependent_base) = match is_lambda {
            true => (outer.method, outer.has_dependent_base),
            false => {
                (extent.start, self.has_this(cursor) && self.has_dependent_base(cursor.parent()))
            }
        };
        Context { method, has_dependent_base, function: extent.start, ..Context::default() }
    }

    /// Whether a member function is neither static nor has an explicit object parameter.
    fn has_this(&self, method: Cursor) -> bool {
        let first = method.children().into_iter().find(|it| it.kind() == cx::CXCursor_ParmDecl);
        let first = first.map(|it| self.source.token_at(self.loose_extent(it).start));
        let is_explicit = |at: usize| {
            [at.wrapping_sub(1), at].iter().any(|&it| self.source.spelling(it) == "this")
        };
        !method.is_static_method() && !first.is_some_and(is_explicit)
    }

    fn has_dependent_base(&mut self, class: Cursor) -> bool {
        let is_class = is_scope(class) && class.kind() != cx::CXCursor_Namespace;
        let mut children = if is_class { class.children() } else { Vec::new() }.into_iter();
        children.any(|child| {
            child.kind() == cx::CXCursor_CXXBaseSpecifier
                && self.types.convert(child.clang_type()).is_dependent()
        })
    }

    fn declaration(&mut self, cursor: Cursor, extent: Extent) {
        if cursor.has_global_storage() {
            self.bindings.declarations.push(Declaration {
                first: self.probe.nearest_origin(cursor.first_declaration().offset()),
                extent,
                name: self.probe.nearest_origin(cursor.offset()),
            });
        }
    }

    fn statement(&mut self, cursor: Cursor, children: &[Cursor], context: &mut Context) {
        let at = self.probe.nearest_origin(cursor.range().0);
        let (keyword, partner) = match (cursor.kind(), children) {
            (
                cx::CXCursor_ForStmt
                | cx::CXCursor_CXXForRangeStmt
                | cx::CXCursor_WhileStmt
                | cx::CXCursor_DoStmt,
                _,
            ) => return (context.breaks, context.continues) = (at, at),
            (cx::CXCursor_SwitchStmt, _) => return (context.breaks, context.switch) = (at, at),
            (cx::CXCursor_DeclStmt, _) => {
                let start = self.probe.origin(cursor.range().0);
                return self.bindings.declaration_statements.extend(start);
            }
            (cx::CXCursor_ReturnStmt, _) => ("return", context.function),
            (cx::CXCursor_BreakStmt, _) => ("break", context.breaks),
            (cx::CXCursor_ContinueStmt, _) => ("continue", context.continues),
            (cx::CXCursor_CaseStmt | cx::CXCursor_DefaultStmt, _) => ("case", context.switch),
            (cx::CXCursor_GotoStmt, [label]) => {
                ("goto", self.probe.nearest_origin(label.referenced().range().0))
            }
            _ => return,
        };
        self.bindings.jumps.push(Jump { keyword, at, partner });
    }

    /// The probe of a type is a cast to a pointer to it.
    fn named_type(&mut self, cast: Cursor) {
        let start = cast.range().0 + "(__typeof__(".len();
        if let (Some(start), cx::CXType_Pointer) =
            (self.probe.origin(start), cast.clang_type().kind())
        {
            self.bindings
                .named_types
                .insert(start, self.types.convert(cast.clang_type().pointee()));
        }
    }

    /// Records an expression, and tells whether its operand is only read.
    fn expression(
        &mut self,
        cursor: Cursor,
        extent: Extent,
        children: &[Cursor],
        context: Context,
    ) -> bool {
        let variable = match cursor.kind() {
            // `&S::m` and `sizeof(S::m)` name a member of no object.
            cx::CXCursor_DeclRefExpr if cursor.referenced().kind() == cx::CXCursor_FieldDecl => {
                None
            }
            cx::CXCursor_DeclRefExpr => self
                .name(cursor.referenced(), extent, context.is_read)
                .or_else(|| self.unresolved_name(cursor, extent, context)),
            cx::CXCursor_CXXThisExpr => Some(self.this(extent, context)),
            _ => None,
        };
        let ty = match variable {
            Some(variable) => Rc::clone(&self.bindings.variable(variable).ty),
            None => self.types.convert(cursor.clang_type()),
        };
        // An implicit conversion that gives a `const` type may be the binding of a reference.
        let is_conversion = cursor.kind() == cx::CXCursor_UnexposedExpr
            && matches!(children, [operand] if operand.range() == cursor.range());
        let reads_operand = (is_conversion && ty.is_scalar() && !ty.is_const)
            || (cursor.kind() == cx::CXCursor_ParenExpr && context.is_read);
        let region = self.regions.partition_point(|region| region.end <= extent.start);
        if self.regions.get(region).is_some_and(|region| region.covers(extent)) {
            let token = self.source.token_at(extent.start);
            let in_directive = self.source.kind(token) == Some(TokenKind::Directive);
            let value = (in_directive && ty.is_integer()).then(|| cursor.integer_value()).flatten();
            let is_bit_field =
                cursor.kind() == cx::CXCursor_MemberRefExpr && cursor.referenced().is_bit_field();
            self.bindings.expressions.insert(extent, Expression { ty, value, is_bit_field });
        }
        reads_operand
    }

    /// Records `m` and `this->m`, and tells whether the expression was one of them.
    fn member_of_this(
        &mut self,
        cursor: Cursor,
        extent: Extent,
        children: &[Cursor],
        context: Context,
    ) -> bool {
        if cursor.kind() != cx::CXCursor_MemberRefExpr {
            return false;
        }
        let tokens = self.source.lex(extent);
        let words: Vec<_> = tokens.iter().take(7).map(|t| self.source.text(t.extent)).collect();
        let name = match words.iter().map(|word| &**word).collect::<Vec<_>>()[..] {
            ["this", "->", name] | ["(", "*", "this", ")", ".", name] => Some(name.to_owned()),
            // A member of an anonymous union has that union for its object.
            [name]
                if cursor.referenced().kind() == cx::CXCursor_FieldDecl && !children.is_empty() =>
            {
                Some(name.to_owned())
            }
            _ if children.iter().any(|child| child.is_expression()) => return false,
            [name] if self.is_surely_data(name, extent, context) => Some(name.to_owned()),
            _ => self.used_from_base(extent, context),
        };
        let member = cursor.referenced();
        let is_called = self.source.spelling(self.source.token_at(extent.end)) == "(";
        match (member.kind(), name) {
            (cx::CXCursor_FieldDecl | cx::CXCursor_VarDecl, _) => {
                self.name(member, extent, context.is_read);
            }
            (_, Some(_)) if is_called || is_function(member) => {
                if tokens.len() == 1 {
                    self.this(Extent::new(extent.start, extent.start), context);
                }
                return false;
            }
            (_, Some(name)) => {
                let ty = Type::of_kind(TypeKind::Dependent);
                self.undeclared(name.clone(), name, VariableKind::Member, ty, extent, context);
            }
            (_, None) => {
                if context.has_dependent_base {
                    self.bindings.possible_members.push(extent.start);
                }
                self.this(Extent::new(extent.start, extent.start), context);
                return false;
            }
        }
        true
    }

    /// Whether a name that `using` takes from a dependent base is a variable's, and no enumerator's.
    fn is_surely_data(&self, name: &str, extent: Extent, context: Context) -> bool {
        self.construct_listing(extent).is_some()
            || matches!(self.source.spelling(self.source.token_at(extent.end)), "[" | "->")
            || self.known.contains_key(&Identity::OfFunction(context.method, name.to_owned()))
    }

    /// The `m` of `Base<T>::m`, if the class has `using Base<T>::m` and `m` is known to be a variable.
    fn used_from_base(&self, extent: Extent, context: Context) -> Option<String> {
        let source = self.source;
        let words: Vec<_> = source.lex(extent).iter().map(|it| source.text(it.extent)).collect();
        let name =
            words.last().filter(|_| context.has_dependent_base && words.len() > 2)?.to_string();
        let is_using = |token: usize| {
            source.spelling(token) == "using"
                && (token + 1..).zip(&words).all(|(at, word)| source.spelling(at) == *word)
        };
        let is_known = self.known.contains_key(&Identity::OfFunction(context.method, name.clone()));
        (is_known && (0..source.token_at(extent.start)).rev().any(is_using)).then_some(name)
    }

    /// The extent of the construct that has a list item with this base.
    fn construct_listing(&self, base: Extent) -> Option<Extent> {
        let construct = self.tree.within(Extent::new(0, base.start)).last()?;
        let mut items = construct.directive.clauses.iter().flat_map(|clause| clause.items());
        items.any(|item| construct.locate(item.base) == base).then(|| construct.extent())
    }

    /// `Base<T>::m` and `pi<T>` may be enumerators or functions too, unless a clause lists them.
    fn unresolved_name(
        &mut self,
        cursor: Cursor,
        extent: Extent,
        context: Context,
    ) -> Option<VariableId> {
        let kind = cursor.referenced().kind();
        let is_open = matches!(
            kind,
            cx::CXCursor_OverloadedDeclRef | cx::CXCursor_UnexposedDecl | cx::CXCursor_InvalidFile
        );
        let tokens = is_open.then(|| self.source.lex(extent)).filter(|it| it.len() > 1)?;
        if let Some(name) = self.used_from_base(extent, context).filter(|_| !context.is_addressed) {
            let ty = Type::of_kind(TypeKind::Dependent);
            return Some(self.undeclared(
                name.clone(),
                name,
                VariableKind::Member,
                ty,
                extent,
                context,
            ));
        }
        let words: Vec<_> = tokens.iter().map(|token| self.source.text(token.extent)).collect();
        let key = words.join(" ");
        if !self.listed.get(&key).is_some_and(|construct| construct.covers(extent)) {
            if context.has_dependent_base && words[0] != "std" {
                self.bindings.possible_members.push(extent.start);
            }
            self.listed.insert(key.clone(), self.construct_listing(extent)?);
        }
        let (name, ty) = (self.source.text(extent).into(), self.types.convert(cursor.clang_type()));
        Some(self.undeclared(key, name, VariableKind::Unresolved, ty, extent, context))
    }

    fn this(&mut self, extent: Extent, context: Context) -> VariableId {
        let ty = Type::of_kind(TypeKind::Pointer(Type::of_kind(TypeKind::Record)));
        self.undeclared(
            "this".to_owned(),
            "this".to_owned(),
            VariableKind::This,
            ty,
            extent,
            context,
        )
    }

    fn undeclared(
        &mut self,
        key: String,
        name: String,
        kind: VariableKind,
        ty: Rc<Type>,
        extent: Extent,
        context: Context,
    ) -> VariableId {
        let identity = Identity::OfFunction(context.method, key);
        let variables = &mut self.bindings.variables;
        let variable = *self.known.entry(identity).or_insert_with(|| {
            let (is_reference, is_pack, is_thread_local) = (false, false, false);
            let declared_at = context.method;
            variables.push(Variable {
                name,
                kind,
                ty,
                is_reference,
                is_pack,
                is_thread_local,
                is_aligned: false,
                is_constant: false,
                constexpr_at: None,
                is_in_capture_list: false,
                has_deduced_bounds: false,
                initializer: None,
                declared_at,
            });
            VariableId(variables.len() - 1)
        });
        self.bindings.uses.push(Use { extent, variable, only_reads: false });
        variable
    }

    /// Records a use, if `declaration` is that of a variable.
    fn name(
        &mut self,
        declaration: Cursor,
        extent: Extent,
        only_reads: bool,
    ) -> Option<VariableId> {
        // Clang places the captures that `[=]` or `[&]` implies at that sign.
        if matches!(self.source.bytes(extent), b"=" | b"&") {
            return None;
        }
        let declared_at = self.probe.nearest_origin(declaration.first_declaration().offset());
        let kind = self.variable_kind(declaration, declared_at)?;
        // A member of an anonymous union looks like a structured binding, which is never qualified.
        if kind == VariableKind::Binding && self.source.lex(extent).len() > 1 {
            return None;
        }
        let may_be_instance = matches!(kind, VariableKind::Global | VariableKind::Member);
        let instance =
            may_be_instance.then(|| declaration.unified_name()).filter(|name| is_instance(name));
        let (source, probe) = (self.source, self.probe);
        let (variables, types) = (&mut self.bindings.variables, &mut self.types);
        let variable =
            *self.known.entry(Identity::Declared(declared_at, instance)).or_insert_with(|| {
                let written = declaration.clang_type();
                let ty = match declaration.kind() {
                    cx::CXCursor_ParmDecl => types.convert_parameter(written),
                    _ => types.convert(written),
                };
                let start = probe.nearest_origin(declaration.range().0);
                let specifier = |words: &[&str]| {
                    let mut tokens = source.tokens_of(Extent::new(start, declared_at.max(start)));
                    let found = tokens.find(|&token| words.contains(&source.spelling(token)));
                    found.map(|token| source.tokens[token].extent.start)
                };
                let initializer = || {
                    let tokens = source.tokens_of(Extent::new(
                        declared_at,
                        probe.origin(declaration.range().1.checked_sub(1)?)? + 1,
                    ));
                    let (name, last) = (tokens.start, tokens.end.checked_sub(1)?);
                    let after_sign = source
                        .outermost(tokens)
                        .find(|&it| source.spelling(it) == "=")
                        .map(|it| it + 1);
                    let first = after_sign.unwrap_or(name + 1);
                    let is_enclosed = source.partner(first) == Some(last)
                        && (after_sign.is_none() || source.spelling(first) == "{");
                    let range = if is_enclosed { first + 1..last } else { after_sign?..last + 1 };
                    let is_list = is_enclosed
                        && source.outermost(range.clone()).any(|it| source.spelling(it) == ",");
                    (!range.is_empty() && !is_list).then(|| source.extent_of(range))
                };
                let is_local_reference = declaration.kind() == cx::CXCursor_VarDecl
                    && kind == VariableKind::Local
                    && types::is_reference(written);
                variables.push(Variable {
                    initializer: is_local_reference.then(initializer).flatten(),
                    constexpr_at: specifier(&["constexpr"]),
                    is_in_capture_list: false,
                    has_deduced_bounds: ty.is_variably_modified() && specifier(DEDUCERS).is_some(),
                    name: declaration.spelling(),
                    kind,
                    is_reference: types::is_reference(written),
                    is_pack: ty.is_dependent() && ty.spelling.ends_with("..."),
                    is_thread_local: declaration.is_thread_local(),
                    is_aligned: declaration
                        .children()
                        .iter()
                        .any(|it| it.kind() == cx::CXCursor_AlignedAttr),
                    is_constant: ty.is_read_only()
                        && has_constant_value(source, declaration, &ty, declared_at),
                    ty,
                    declared_at,
                });
                VariableId(variables.len() - 1)
            });
        let only_reads = only_reads && variables[variable.0].ty.is_scalar();
        self.bindings.uses.push(Use { extent, variable, only_reads });
        Some(variable)
    }

    fn variable_kind(&self, declaration: Cursor, declared_at: usize) -> Option<VariableKind> {
        let before = || self.source.spelling(self.source.token_at(declared_at).wrapping_sub(1));
        match declaration.kind() {
            cx::CXCursor_FieldDecl => Some(VariableKind::Member),
            cx::CXCursor_ParmDecl => Some(VariableKind::Local),
            cx::CXCursor_VarDecl if !declaration.has_global_storage() => Some(VariableKind::Local),
            cx::CXCursor_VarDecl if declaration.has_linkage() => Some(VariableKind::Global),
            cx::CXCursor_VarDecl if self.bindings.function_at(declared_at).is_some() => {
                Some(VariableKind::StaticLocal)
            }
            cx::CXCursor_VarDecl => Some(VariableKind::Global),
            cx::CXCursor_UnexposedDecl if matches!(before(), "[" | ",") => {
                Some(VariableKind::Binding)
            }
            _ => None,
        }
    }
}
