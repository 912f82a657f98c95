//! The text that libclang parses: the source, with each directive replaced by plain code that
//! names the directive's expressions, so that they are bound in the scope where they stand.

use crate::syntax::{Construct, Extent, Source, Tree};
use ferry_directive::{Argument, Association, Clause, Directive, DirectiveKind, Span};

pub(super) struct Probe {
    pub text: Vec<u8>,
    /// Each copied extent of the source, after its offset in `text`.
    copies: Vec<(usize, Extent)>,
}

impl Probe {
    /// `left_out` is in the order of the text, and holds no directive.
    pub fn new(source: &Source, tree: &Tree, left_out: &[Extent]) -> Self {
        let mut writer = Writer { source, probe: Self { text: Vec::new(), copies: Vec::new() } };
        let directives =
            tree.constructs.iter().map(|construct| (construct.pragma, Some(construct)));
        let mut gaps: Vec<_> = directives.chain(left_out.iter().map(|gap| (*gap, None))).collect();
        gaps.sort_by_key(|(gap, _)| *gap);
        let mut position = 0;
        for (gap, construct) in gaps {
            writer.copy(Extent::new(position, gap.start));
            construct.into_iter().for_each(|construct| writer.directive(construct));
            position = gap.end;
        }
        writer.copy(Extent::new(position, source.whole().end));
        writer.probe
    }

    /// The offset in the source of a byte of the probe, unless that byte is the probe's own.
    pub fn origin(&self, offset: usize) -> Option<usize> {
        let (start, extent) = self.copy_before(offset);
        Some(extent.start + offset - start).filter(|&origin| origin < extent.end)
    }

    /// Like `origin`, with the probe's own bytes standing just after the last that was copied.
    pub fn nearest_origin(&self, offset: usize) -> usize {
        self.origin(offset).unwrap_or_else(|| self.copy_before(offset).1.end)
    }

    fn copy_before(&self, offset: usize) -> (usize, Extent) {
        self.copies[self.copies.partition_point(|&(start, _)| start <= offset) - 1]
    }
}

struct Writer<'a> {
    source: &'a Source,
    probe: Probe,
}

impl Writer<'_> {
    fn copy(&mut self, extent: Extent) {
        self.probe.copies.push((self.probe.text.len(), extent));
        self.probe.text.extend(self.source.bytes(extent));
    }

    fn write(&mut self, text: &str) {
        self.probe.text.extend(text.as_bytes());
    }

    fn directive(&mut self, construct: &Construct) {
        let directive = &construct.directive;
        match directive.association() {
            Association::None => self.declarative(construct),
            Association::Function | Association::Delimiter => self.scores(construct),
            _ if construct.statement.is_some() => {
                self.write("if (0) {");
                self.operands(construct, directive);
                self.write("} else");
            }
            Association::Variant if !has_operands(directive) => self.scores(construct),
            _ => {
                self.write("{");
                self.operands(construct, directive);
                self.write("}");
            }
        }
    }

    fn operands(&mut self, construct: &Construct, directive: &Directive) {
        for item in directive.argument.items() {
            item.operands().into_iter().for_each(|span| self.statement(construct, span));
        }
        if let Argument::Expression(span) = directive.argument {
            self.statement(construct, span);
        }
        directive.clauses.iter().for_each(|clause| self.clause(construct, clause));
    }

    fn clause(&mut self, construct: &Construct, clause: &Clause) {
        if let Argument::Variant(variant) = &clause.argument {
            self.operands(construct, variant);
        }
        self.write("{");
        for iterator in clause.iterators() {
            match iterator.iterator_type {
                Some(written) => self.copy(construct.locate(written)),
                None => self.write("int"),
            }
            self.write(" ");
            self.copy(construct.locate(iterator.name));
            self.write(";");
        }
        for span in clause.operands().into_iter().chain(selector_operands(construct, clause)) {
            self.statement(construct, span);
        }
        self.write("}");
    }

    /// Names an expression without using it, which would make a lambda around it capture.
    fn statement(&mut self, construct: &Construct, span: Span) {
        if span.of(&construct.text).starts_with("omp_cur_iteration") {
            return;
        }
        let may_hold_lambda = span.of(&construct.text).contains('{');
        self.write(if may_hold_lambda { "(void)((void)(" } else { "(void)sizeof((void)(" });
        self.copy(construct.locate(span));
        self.write("), 0);");
    }

    /// Only a static assertion may stand in a file, a class and a block alike.
    fn declarative(&mut self, construct: &Construct) {
        let directive = &construct.directive;
        let types = match &directive.argument {
            Argument::ReductionDeclaration { types, .. } => types.as_slice(),
            Argument::MapperDeclaration { mapped_type, .. } => std::slice::from_ref(mapped_type),
            _ => &[],
        };
        for &written in types {
            self.write("_Static_assert(sizeof((void)(__typeof__(");
            self.copy(construct.locate(written));
            self.write(") *)0, 0), \"\");");
        }
        if matches!(
            directive.kind(),
            DirectiveKind::Threadprivate | DirectiveKind::Groupprivate | DirectiveKind::Allocate
        ) {
            directive.operands().into_iter().for_each(|span| self.assertion(construct, span));
        }
    }

    fn scores(&mut self, construct: &Construct) {
        let traits = construct.directive.clauses.iter().flat_map(Clause::selector);
        traits.filter_map(|it| it.score).for_each(|span| self.assertion(construct, span));
    }

    fn assertion(&mut self, construct: &Construct, span: Span) {
        self.write("_Static_assert(sizeof((void)(");
        self.copy(construct.locate(span));
        self.write("), 0), \"\");");
    }
}

/// The expressions in a context selector.
fn selector_operands(construct: &Construct, clause: &Clause) -> Vec<Span> {
    let traits = clause.selector().iter();
    let dynamic =
        traits.filter(|t| matches!(t.name.of(&construct.text), "condition" | "device_num"));
    let scores = clause.selector().iter().filter_map(|it| it.score);
    dynamic.flat_map(|selected| selected.properties.iter().copied()).chain(scores).collect()
}

fn has_operands(metadirective: &Directive) -> bool {
    let does_something = |clause: &Clause| match &clause.argument {
        Argument::Variant(variant) => {
            !matches!(variant.association(), Association::None | Association::Function)
        }
        _ => false,
    };
    metadirective.clauses.iter().any(does_something)
}
