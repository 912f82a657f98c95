//! The stages that need no Clang, for `ferry-fuzz`.

use crate::syntax::{Extent, Source, Tree};
use crate::{Options, variants};
use ferry_diagnostic::Diagnostic;

/// Finds the constructs, and asks of each statement what later stages may ask. It panics if an
/// answer lies outside the statement.
pub fn scan(preprocessed: &[u8], options: &Options) -> Result<(), Vec<Diagnostic>> {
    let source =
        variants::normalize(Source::new(preprocessed), options).map_err(|error| vec![*error])?;
    let tree = Tree::new(&source)?;
    for construct in &tree.constructs {
        assert!(source.whole().covers(construct.extent()));
        source.location(construct.locate(construct.directive.name).start);
        source.enclosing_braces(construct.pragma.start);
        let Some(statement) = construct.statement else { continue };
        tree.sole_construct(&source, statement);
        let mut parts: Vec<Extent> = source.statement_expression(statement).into_iter().collect();
        if let Some(contents) = source.block_contents(statement) {
            parts.extend(tree.statements(&source, contents));
        }
        if let Some(for_statement) = source.for_statement(statement) {
            parts.extend(for_statement.parts);
        }
        for part in parts {
            assert!(statement.covers(part));
            let expression = source.unparenthesised(part);
            source.increment(expression);
            source.assignment(expression);
            assert!(source.splits(expression).all(|split| part.covers(split.left)));
        }
    }
    Ok(())
}
